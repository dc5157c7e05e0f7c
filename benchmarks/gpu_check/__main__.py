"""Builds Mezzo against this Python's PyTorch, and checks it on a GPU. It needs no network.

The stages run in the order given, and one that fails does not stop the others. Each builds what it
needs. Exits 1 if any check failed or had no time.

  probe     names whatever the machine lacks
  build     compiles the command, the tests and the benchmark
  test      runs the GPU tests, at real sizes too
  train     compares the command's loss curves in fp16 and bf16 with those in fp32
  bench     times training steps beside Transformers, eager and compiled
  python    builds the Python package, and trains and times it beside PyTorch's fp32 and fp16
  sanitize  runs the kernels under compute-sanitizer

To make DIR, on a machine with a network: scripts/gpu-check --prepare DIR [--data FOLDER]
"""

import argparse
import math
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from rows import ON_GPU

from gpu_check import build, package, probe, testing, timing, training
from gpu_check.runner import Finding, Runner, Status, table

STAGES: dict[str, Callable[[Runner], Iterator[Finding]]] = {
    "probe": probe.probe,
    "build": build.build_all,
    "test": testing.test,
    "train": training.train,
    "bench": timing.bench,
    "python": package.python,
    "sanitize": testing.sanitize,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/gpu-check",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="what --prepare made")
    add("stages", nargs="*", metavar="STAGE", help="default: all")
    add("--logs", type=Path, help="for each stage's log and summary.md (default: in the build)")
    add("--rows", nargs="+", choices=ON_GPU, metavar="ROW", help=f"of {', '.join(ON_GPU)}")
    add("--time_limit", type=float, default=math.inf, metavar="S", help="then stop and report")
    add("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses without a card")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.stages if name not in STAGES]:
        parser.error(f"{unknown[0]} is not a stage; they are {', '.join(STAGES)}")
    return args


def findings_of(stage: str, runner: Runner) -> Iterator[Finding]:
    if runner.is_out_of_time():
        yield Finding(Status.NO_TIME, "not started")
        return
    runner.begin(stage)
    try:
        yield from STAGES[stage](runner)
    except Exception as error:  # The other stages may still work.
        runner.log(traceback.format_exc())
        yield runner.failure(str(error))


def main() -> None:
    args = parse_arguments()
    runner = Runner(args.folder, args.logs, args.device, args.rows or list(ON_GPU))
    runner.deadline = time.monotonic() + args.time_limit
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: runner.stop())

    lines: list[tuple[str, Finding, float]] = []
    for stage in args.stages or STAGES:
        start = time.monotonic()
        for finding in findings_of(stage, runner):
            lines.append((stage, finding, time.monotonic() - start))
            start = time.monotonic()
            print(f"{stage}: {finding.status}: {finding.detail}", file=sys.stderr, flush=True)
            # At once, in case this process is killed.
            (runner.logs / "summary.md").write_text(table(lines))
    print(f"\n{table(lines)}\nThe logs are in {runner.logs}")
    sys.exit(any(finding.status in {Status.FAILED, Status.NO_TIME} for _, finding, _ in lines))


main()
