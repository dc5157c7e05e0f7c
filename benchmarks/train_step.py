"""Transformers' side of bench.py. worker.py describes the job and the replies."""

import json
import sys
import time
from collections.abc import Callable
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


def serve(job: dict[str, Any]) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(job["threads"])
    torch.manual_seed(0)
    model, eager = load(job["model"], job["task"])
    device = job["device"]
    model.to(device).train()
    optimizer = torch.optim.AdamW(
        model.parameters(), lr=job["learning_rate"], weight_decay=job["weight_decay"], fused=True
    )
    precision, caveats = job["precision"], []
    # PyTorch's emulation is up to 20 times slower than its fp32, which would make a weak peer.
    if precision == "bf16" and device == "cpu" and not torch.cpu._is_avx512_bf16_supported():
        precision = "fp32"
        caveats.append("this processor has no bf16 instructions, so Transformers runs in fp32")
    # Low enough that no step is skipped, which would spare it the update.
    scaler = torch.amp.GradScaler(device, init_scale=256, enabled=precision == "fp16")

    def step(loss_of: LossFunction, batch: Tensors) -> None:
        inputs = {name: value.to(device, non_blocking=True) for name, value in batch.items()}
        with torch.autocast(device, dtype=DTYPES[precision], enabled=precision != "fp32"):
            loss = loss_of(inputs)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), job["max_grad_norm"])
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()

    def timed_steps(loss_of: LossFunction, batches: list[dict[str, Any]]) -> float:
        collated = [collate(batch, job["task"]) for batch in batches]
        start = time.perf_counter()
        for batch in collated:
            step(loss_of, batch)
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - start

    timed_steps(eager, [job["primer"]])
    print("{}", flush=True)
    loss_of = torch.compile(eager) if job["compiled"] else eager
    for batches, _ in zip(job["runs"], sys.stdin, strict=False):
        reply = {"seconds": timed_steps(loss_of, batches), "caveats": caveats}
        if device == "cuda":
            reply["gpu_bytes"] = torch.cuda.max_memory_allocated()
        print(json.dumps(reply), flush=True)
    sys.stdin.read()  # Stays, so that its memory can be read.


if __name__ == "__main__":
    serve(json.loads(sys.stdin.readline()))
