"""Trains each hot architecture in fp32 and under Mezzo. It takes a device, and a file to write."""

import json
import sys
from pathlib import Path

import mezzo
import torch
from hot_architectures import ARCHITECTURES, counting_batch, hot_model
from mezzo._build import HAS_CUDA

STEPS = 20


def losses(model: torch.nn.Module, batch: dict[str, torch.Tensor]) -> list[float]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-4)
    curve = []
    for _ in range(STEPS):
        loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        curve.append(loss.item())
    return curve


def try_architecture(name: str, device: str) -> dict[str, object]:
    batch = {key: value.to(device) for key, value in counting_batch(8).items()}
    with torch.autocast(device, torch.float16):
        own_fp16 = hot_model(name).to(device)(**batch).loss
    return {
        "fp16_is_finite": bool(own_fp16.isfinite()),
        "fp32": losses(hot_model(name).to(device), batch),
        "mezzo": losses(mezzo.prepare(hot_model(name).to(device)), batch),
    }


if __name__ == "__main__":
    if not HAS_CUDA:
        sys.exit("error: the package was built without its CUDA kernels")
    results = {name: try_architecture(name, sys.argv[1]) for name in ARCHITECTURES}
    Path(sys.argv[2]).write_text(json.dumps(results))
