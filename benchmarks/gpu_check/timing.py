"""Runs the benchmark's GPU rows, each on its own, so that one may fail."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from results import Result

from gpu_check import prepared
from gpu_check.build import library_path, program, python_path
from gpu_check.runner import BUILD, ROOT, Finding, Runner, Status


def describe(result: Result) -> str:
    (own_speed, peer_speed), (own_memory, peer_memory) = result.speeds(), result.gigabytes()
    own, peer = (side.losses[-1] for side in result.sides)
    return (
        f"{own_speed / peer_speed:.2f} times the speed of {result.sides[1].side}, "
        f"{own_memory / peer_memory:.2f} of its memory, loss {own:.4g} to its {peer:.4g}"
    )


def bench(runner: Runner) -> Iterator[Finding]:
    programs = program(runner, "train_step").parent
    yield from time_rows(runner, runner.rows, runner.logs / "bench.json", "--bin", programs)


def time_rows(
    runner: Runner, rows: Iterable[str], report: Path, *options: str | Path
) -> Iterator[Finding]:
    report.unlink(missing_ok=True)
    for row in rows:
        finished = runner.run(
            *(sys.executable, ROOT / "benchmarks/bench.py", "--gpu", "--rows", row),
            *(["--rehearse"] if runner.device == "cpu" else []),
            *(*options, "--json", report),
            *("--shapes", runner.folder / prepared.SHAPES, "--data", runner.folder / prepared.DATA),
            may_be_slow=row.endswith("compiled"),
            variables=library_path() | python_path() | {"XDG_CACHE_HOME": str(BUILD / "cache")},
        )
        measured = json.loads(report.read_text())["rows"] if report.exists() else {}
        if row in measured:
            result = Result.from_json(measured[row])
            yield runner.verdict(result.faults, f"{row}, {describe(result)}")
        elif finished.status == 0:
            yield Finding(Status.SKIPPED, f"{row}: the folder was prepared without --data")
        else:
            yield runner.failure(f"{row}: {finished.cause('error:')}")
