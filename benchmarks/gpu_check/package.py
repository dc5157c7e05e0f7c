"""Builds the Python package, and tries it beside PyTorch's fp32 and fp16."""

import json
import shutil
import sys
from collections.abc import Iterator

from rows import PYTHON_ON_GPU

from gpu_check import build
from gpu_check.runner import ROOT, Finding, Runner
from gpu_check.timing import time_rows

MAX_LOSS_GAP = 0.01


def faults_in(losses: dict[str, dict[str, list[float]]]) -> list[str]:
    faults = []
    for name, runs in losses.items():
        pairs = zip(runs["mezzo"], runs["fp32"], strict=True)
        if not all(abs(own / exact - 1) <= MAX_LOSS_GAP for own, exact in pairs):
            faults.append(f"{name} is over {MAX_LOSS_GAP:.0%} from fp32")
    return faults


def train_hot_models(runner: Runner) -> Finding:
    report = runner.logs / "python-losses.json"
    finished = runner.run(
        *(sys.executable, "-m", "gpu_check.hot_training", runner.device, report),
        variables=build.library_path() | build.python_path(),
    )
    if finished.status != 0:
        return runner.failure(finished.cause("error:"))
    losses = json.loads(report.read_text())
    failing = sum(not runs["fp16_is_finite"] for runs in losses.values())
    detail = f"{len(losses)} hot architectures, of which PyTorch's fp16 fails on {failing}"
    return runner.verdict(faults_in(losses), detail)


def python(runner: Runner) -> Iterator[Finding]:
    # Without pip, which would need scikit-build-core on this machine.
    if fault := build.make(runner, "install", folder=build.PYTHON_BUILD):
        raise RuntimeError(f"the package could not be built: {fault}")
    shutil.copytree(ROOT / "python/mezzo", build.PYTHON_PACKAGES / "mezzo", dirs_exist_ok=True)
    yield train_hot_models(runner)
    yield from time_rows(runner, PYTHON_ON_GPU, runner.logs / "python-bench.json")
