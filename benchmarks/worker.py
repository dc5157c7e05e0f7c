"""Drives one side of a comparison: train_step.cpp, stock_step.cpp, or train_step.py.

They read a job as one line of JSON: the fields of a `Side`, with model, task, threads, the
optimizer's settings, primer and runs. They load the model, take a step on the tiny primer, which
allocates the optimizer's state, and reply. For each line "run" they take a step on each batch of
the next run, and reply with the seconds, the mean loss, any caveats and, on a GPU, the most that
tensors have taken there. Mezzo's first such reply also counts the floating-point operations of its
products, and lists the work that fell back to plain LibTorch. For the line "curve" they load the
model again, take curve_steps on the first batch, eagerly and without dropout, and reply with the
losses.

Given with_gradients, Mezzo holds the primer's gradients as the first run starts, so that what the
run adds is its activations.
"""

import json
import math
import os
import re
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from rows import Side

HERE = Path(__file__).resolve().parent
ONLY_AVX2 = {
    "MEZZO_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}

Json = dict[str, Any]


def environment(side: Side) -> dict[str, str]:
    return {**os.environ, **(ONLY_AVX2 if side.avx2 else {})}


def memory_of(pid: int, field: str) -> int:
    """In bytes: VmRSS is resident now, and VmHWM is the most that has been."""
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


class Worker:
    """A process that keeps its model between runs, and is idle while the other side runs."""

    def __init__(self, side: Side, job: Json, programs: Path) -> None:
        self.side = side
        command: list[str | Path] = [programs / ("stock_step" if side.stock else "train_step")]
        if side.library == "Transformers":
            command = [sys.executable, HERE / "train_step.py"]
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment(side),
            text=True,
        )
        self.send(json.dumps(asdict(side) | job))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def send(self, line: str) -> None:
        print(line, file=self.process.stdin, flush=True)

    def reply(self) -> Json:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.side} ended with status {self.process.wait()}")
        return dict(json.loads(line))

    def run(self) -> Json:
        self.send("run")
        reply = self.reply()
        return reply | {"loss": math.nan} if reply["loss"] is None else reply

    def curve(self) -> list[float]:
        self.send("curve")
        return [math.nan if loss is None else loss for loss in self.reply()["losses"]]

    def memory(self, field: str) -> int:
        return memory_of(self.process.pid, field)
