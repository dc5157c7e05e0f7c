"""Transformers' side of bench.py. worker.py describes the job and the replies."""

import json
import sys
import time
from collections.abc import Callable
from statistics import fmean
from typing import Any

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

IGNORED = -100
DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}

Tensors = dict[str, torch.Tensor]
LossFunction = Callable[[Tensors], torch.Tensor]


def collate(batch: dict[str, Any], task: str) -> Tensors:
    """Pads to the batch's longest sequence, as Transformers' collators do."""
    rows = [torch.tensor(ids) for ids in batch["input_ids"]]
    labels = pad_sequence(list(map(torch.tensor, batch["labels"])), True, IGNORED)
    return {
        "input_ids": pad_sequence(rows, batch_first=True),
        "attention_mask": pad_sequence([torch.ones_like(row) for row in rows], batch_first=True),
        "labels": labels.squeeze(1) if task == "classification" else labels,
    }


def load_t5_classifier(name: str) -> tuple[torch.nn.Module, LossFunction]:
    """The encoder under mean pooling. Transformers' own classifier would run the decoder too."""
    encoder = transformers.T5EncoderModel.from_pretrained(name, dtype=torch.float32)
    head = torch.nn.Linear(encoder.config.d_model, 2)

    def loss(inputs: Tensors) -> torch.Tensor:
        mask = inputs["attention_mask"]
        states = encoder(inputs["input_ids"], mask).last_hidden_state
        pooled = (states * mask.unsqueeze(2)).sum(1) / mask.sum(1, keepdim=True)
        return torch.nn.functional.cross_entropy(head(pooled), inputs["labels"])

    return torch.nn.ModuleList([encoder, head]), loss


def load(name: str, task: str) -> tuple[torch.nn.Module, LossFunction]:
    config = transformers.AutoConfig.from_pretrained(name, num_labels=2, use_cache=False)
    if task == "classification" and config.model_type == "t5":
        return load_t5_classifier(name)
    auto_model = {
        "classification": transformers.AutoModelForSequenceClassification,
        "seq2seq": transformers.AutoModelForSeq2SeqLM,
        "mlm": transformers.AutoModelForMaskedLM,
    }[task]
    model = auto_model.from_pretrained(name, config=config, dtype=torch.float32)
    return model, lambda inputs: model(**inputs).loss


class Training:
    def __init__(self, job: dict[str, Any]) -> None:
        torch.manual_seed(0)
        self.job = job
        self.model, self.loss_of = load(job["model"], job["task"])
        if job["lora"]:
            import peft  # noqa: PLC0415 - the other rows run without it.

            peft.get_peft_model(self.model, peft.LoraConfig(task_type="SEQ_CLS"))
        self.trained = [
            parameter for parameter in self.model.parameters() if parameter.requires_grad
        ]
        self.device, self.precision, self.caveats = job["device"], job["precision"], []
        self.model.to(self.device).train()
        self.optimizer = torch.optim.AdamW(
            self.trained,
            lr=job["learning_rate"],
            weight_decay=job["weight_decay"],
            fused=True,
        )
        if job["prepared"]:
            import mezzo  # noqa: PLC0415 - the other rows run without it.

            mezzo.prepare(self.model, self.precision)
            self.precision = "fp32"  # As far as PyTorch knows.
        # PyTorch's emulation is up to 20 times slower than its fp32, which would make a weak peer.
        if self.precision in {"bf16", "fastest"} and self.device == "cpu":
            self.precision = "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"
            if self.precision == "fp32":
                self.caveats = ["this processor has no bf16 instructions, so PyTorch runs in fp32"]
        # Low enough that no step is skipped, which would spare it the update.
        self.scaler = torch.amp.GradScaler(self.device, 256, enabled=self.precision == "fp16")

    def step(self, batch: Tensors) -> torch.Tensor:
        inputs = {name: value.to(self.device, non_blocking=True) for name, value in batch.items()}
        with torch.autocast(self.device, DTYPES[self.precision], enabled=self.precision != "fp32"):
            loss = self.loss_of(inputs)
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.trained, self.job["max_grad_norm"])
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return loss.detach()

    def timed_steps(self, batches: list[dict[str, Any]]) -> tuple[float, list[float]]:
        """Returns the seconds, and the losses, which it reads only after that time."""
        collated = [collate(batch, self.job["task"]) for batch in batches]
        start = time.perf_counter()
        losses = [self.step(batch) for batch in collated]
        if self.device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - start, [loss.item() for loss in losses]


def curve(job: dict[str, Any]) -> list[float]:
    training = Training(job)
    training.model.eval()
    return training.timed_steps([job["runs"][0][0]] * job["curve_steps"])[1]


def serve(job: dict[str, Any]) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(job["threads"])
    training = Training(job)
    training.timed_steps([job["primer"]])
    print("{}", flush=True)
    if job["compiled"]:
        training.loss_of = torch.compile(training.loss_of)
    runs = iter(job["runs"])
    for request in sys.stdin:
        if request.strip() == "curve":
            print(json.dumps({"losses": curve(job)}), flush=True)
            continue
        seconds, losses = training.timed_steps(next(runs))
        reply = {"seconds": seconds, "loss": fmean(losses), "caveats": training.caveats}
        if training.device == "cuda":
            reply["gpu_bytes"] = torch.cuda.max_memory_allocated()
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    serve(json.loads(sys.stdin.readline()))
