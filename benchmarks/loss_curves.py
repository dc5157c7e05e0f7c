"""Compares the loss curves of runs of `mezzo train --logging_steps 1`."""

import json
from itertools import batched
from pathlib import Path
from statistics import fmean

WINDOW = 20
MAX_GAP = 0.01  # For fp16.
MAX_SKIPPED_SHARE = 0.02


def loss_means(run: Path) -> list[float]:
    lines = (run / "metrics.jsonl").read_text().splitlines()
    losses = [loss for line in lines if (loss := json.loads(line).get("loss")) is not None]
    return [fmean(window) for window in batched(losses, WINDOW)]


def gaps(exact: list[float], actual: list[float]) -> list[float]:
    return [abs(own / other - 1) for other, own in zip(exact, actual, strict=True)]


def skipped_share(run: Path) -> float:
    results = json.loads((run / "train_results.json").read_text())
    return float(results["skipped_steps"] / (results["skipped_steps"] + results["applied_steps"]))
