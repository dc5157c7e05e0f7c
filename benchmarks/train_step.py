"""Transformers' side of compare.py, which describes the job and the reply."""

import json
import sys
import time
from typing import Any

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

Tensors = dict[str, torch.Tensor]


def collate(batch: dict[str, Any], pad_id: int) -> Tensors:
    """Pads to the batch's longest sequence, as DataCollatorWithPadding does."""
    rows = [torch.tensor(ids) for ids in batch["input_ids"]]
    return {
        "input_ids": pad_sequence(rows, batch_first=True, padding_value=pad_id),
        "attention_mask": pad_sequence([torch.ones_like(row) for row in rows], batch_first=True),
        "labels": torch.tensor(batch["labels"]),
    }


def run(job: dict[str, Any]) -> dict[str, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(job["threads"])
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        job["model"],
        num_labels=2,
        ignore_mismatched_sizes=True,
        attn_implementation="sdpa",
        dtype=torch.float32,
    ).train()
    optimizer = torch.optim.AdamW(
        model.parameters(), lr=job["learning_rate"], weight_decay=0.0, fused=True
    )
    in_bf16 = {"bf16": True, "fp32": False}[job["precision"]]

    def timed_step(batch: dict[str, Any]) -> float:
        inputs = collate(batch, model.config.pad_token_id)
        start = time.perf_counter()
        with torch.autocast("cpu", dtype=torch.bfloat16, enabled=in_bf16):
            loss = model(**inputs).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), job["max_grad_norm"])
        optimizer.step()
        optimizer.zero_grad()
        return time.perf_counter() - start

    timed_step(job["primer"])
    seconds = []
    for batch in job["batches"]:
        seconds.append(timed_step(batch))
        if sum(seconds) >= job["time_limit"]:
            break

    caveats = []
    if in_bf16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        caveats.append("PyTorch has no tuned bf16 products here, so its bf16 is slower than fp32")
    return {"step_seconds": seconds, "caveats": caveats}


if __name__ == "__main__":
    json.dump(run(json.load(sys.stdin)), sys.stdout)
