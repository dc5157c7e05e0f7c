"""What the stages share: their folders, their commands' logs and deadline, and their findings."""

import math
import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-gpu-check"
CORES = len(os.sched_getaffinity(0))
# Loading LibTorch and opening a context take seconds, so several processes share the card.
AT_ONCE = max(1, CORES // 4)
# On a card, a command that takes longer hangs.
HANG_SECONDS = 240


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "FAILED"
    SKIPPED = "skipped"
    NO_TIME = "NO TIME"


@dataclass(frozen=True)
class Finding:
    status: Status
    detail: str


@dataclass(frozen=True)
class Finished:
    status: int
    output: str  # With that of standard error.

    def cause(self, marker: str = "error") -> str:
        """The first line that has `marker`, in any letter case, or else the last line."""
        lines = self.output.strip().splitlines() or [f"status {self.status}"]
        return next((line for line in lines if marker in line.lower()), lines[-1]).strip()[-200:]


class Runner:
    def __init__(self, folder: Path, logs: Path | None, device: str, rows: list[str]) -> None:
        self.folder = folder.resolve()
        self.logs = (logs or BUILD / "logs").resolve()
        self.device = device
        self.rows = rows
        self.deadline = math.inf
        self.environment = {**os.environ, "HF_HUB_OFFLINE": "1", "PYTHONUNBUFFERED": "1"}
        self.logs.mkdir(parents=True, exist_ok=True)
        self._log = self.logs / "log"
        self._log_lock = threading.Lock()

    def begin(self, stage: str) -> None:
        self._log = self.logs / f"{stage}.log"
        self._log.write_text("")

    def log(self, text: str) -> None:
        with self._log_lock, self._log.open("a") as file:
            print(text, file=file)

    def stop(self) -> None:
        self.deadline = 0

    def is_out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    def failure(self, detail: str) -> Finding:
        return Finding(Status.NO_TIME if self.is_out_of_time() else Status.FAILED, detail)

    def verdict(self, faults: list[str], detail: str) -> Finding:
        if not faults:
            return Finding(Status.PASSED, detail)
        more = f", and {len(faults) - 3} more" if faults[3:] else ""
        return self.failure(f"{detail}: {'; '.join(faults[:3])}{more}")

    def run(
        self,
        *command: str | Path,
        variables: dict[str, str] | None = None,
        may_be_slow: bool = False,
    ) -> Finished:
        """Runs and logs a command. One that hangs or meets the deadline is killed."""
        words = list(map(str, command))
        start = time.monotonic()
        limit = math.inf if may_be_slow or self.device == "cpu" else HANG_SECONDS
        if self.is_out_of_time():
            return Finished(-1, "error: not started")
        with subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=self.environment | (variables or {}),
            errors="replace",
            start_new_session=True,
        ) as process:
            output, kills = None, [signal.SIGKILL, signal.SIGTERM]
            while output is None:
                try:
                    output = process.communicate(timeout=1)[0]
                except subprocess.TimeoutExpired:
                    if kills and (self.is_out_of_time() or time.monotonic() - start > limit):
                        os.killpg(process.pid, kills.pop())  # Ninja passes only the first on.
        seconds = time.monotonic() - start
        if signal.SIGTERM not in kills:
            output = f"error: killed after {seconds:.0f} s\n{output}"
        self.log(f"$ {shlex.join(words)}\n{output}[status {process.returncode}, {seconds:.1f} s]\n")
        return Finished(process.returncode, output)


def in_parallel(run: Callable[[str], Finished], items: Iterable[str]) -> list[Finished]:
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(run, items))


def table(lines: list[tuple[str, Finding, float]]) -> str:
    rows = [
        f"| {stage} | {finding.status} | {seconds:.0f} | {finding.detail.replace('|', '/')} |\n"
        for stage, finding, seconds in lines
    ]
    return "| Stage | Result | Seconds | |\n|---|---|---|---|\n" + "".join(rows)
