"""Trains with the command in each precision, and compares the loss curves with fp32's."""

import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from loss_curves import MAX_GAP, MAX_SKIPPED_SHARE, gaps, loss_means, skipped_share

from gpu_check import prepared
from gpu_check.build import library_path, program
from gpu_check.runner import AT_ONCE, BUILD, CORES, Finding, Runner, Status, in_parallel

RUNS = BUILD / "runs"
NUMERICAL_FAILURE = 3
MODES = {name: [f"--{name}"] for name in ("fp32", "fp16", "bf16")}
MODES["plain"] = ["--fp16", "--range_scaling", "false"]
# bf16 has three bits fewer.
LIMITS = {"fp16": MAX_GAP, "bf16": 8 * MAX_GAP}
# Curves that never moved would agree too.
MOST_LOSS_LEFT = 0.9


@dataclass(frozen=True)
class Job:
    name: str
    flags: list[str | Path]
    is_hot: bool = False  # Then plain fp16 must fail, which shows that it is.


def sst2(folder: Path) -> Job:
    flags: list[str | Path] = ["--task", "classification", "--max_steps", "200"]
    flags += ["--model_name_or_path", folder / prepared.CHECKPOINT]
    flags += ["--train_file", folder / prepared.DATA / prepared.SST2_TRAIN]
    flags += ["--validation_file", folder / prepared.DATA / prepared.SST2_DEV]
    flags += ["--per_device_train_batch_size", "32", "--warmup_ratio", "0.1"]
    return Job("SST-2", flags)


def hot_job(name: str) -> Job:
    flags = json.loads((RUNS / name / "flags.json").read_text())
    return Job(f"hot {name}", [*flags, "--max_steps", "100"], is_hot=True)


def compare(outputs: dict[str, Path]) -> tuple[list[str], str]:
    """Returns the faults, and the figures."""
    exact = loss_means(outputs["fp32"])
    faults = [] if exact[-1] < MOST_LOSS_LEFT * exact[0] else ["fp32 did not learn"]
    figures = [f"loss {exact[0]:.3f} to {exact[-1]:.3f}"]
    for precision, limit in LIMITS.items():
        gap = max(gaps(exact, loss_means(outputs[precision])))
        figures.append(f"{precision} within {gap:.2%}")
        if not gap <= limit:
            faults.append(f"{precision} is over {limit:.0%} from fp32")
        if (share := skipped_share(outputs[precision])) >= MAX_SKIPPED_SHARE:
            faults.append(f"{precision} skipped {share:.0%} of its steps")
    return faults, ", ".join(figures)


def check(runner: Runner, mezzo: Path, job: Job) -> Finding:
    modes = [mode for mode in MODES if job.is_hot or mode != "plain"]
    outputs = {mode: RUNS / f"{job.name} {mode}".replace(" ", "-") for mode in modes}
    runs = in_parallel(
        lambda mode: runner.run(
            *(mezzo, "train", *job.flags, *MODES[mode], "--output_dir", outputs[mode]),
            *("--logging_steps", "1", "--save_strategy", "no"),
            *("--device", runner.device, "--threads", str(CORES // AT_ONCE)),
            variables=library_path(),
        ),
        modes,
    )
    faults = [
        f"{mode} exited {finished.status}: {finished.cause()}"
        for mode, finished in zip(modes, runs, strict=True)
        if finished.status != (NUMERICAL_FAILURE if mode == "plain" else 0)
    ]
    if faults:
        return runner.verdict(faults, job.name)
    for precision in ("fp32", *LIMITS):
        runner.log(f"{job.name}, {precision}: {loss_means(outputs[precision])}")
    faults, figures = compare(outputs)
    return runner.verdict(faults, f"{job.name}, {figures}")


def train(runner: Runner) -> Iterator[Finding]:
    mezzo = program(runner, "mezzo_cli")
    shutil.rmtree(RUNS, ignore_errors=True)
    if (runner.folder / prepared.DATA).exists():
        yield check(runner, mezzo, sst2(runner.folder))
    else:
        yield Finding(Status.SKIPPED, "SST-2: the folder was prepared without --data")
    made = runner.run(sys.executable, "-m", "gpu_check.hot_models", RUNS)
    if made.status != 0:
        raise RuntimeError(f"the hot models could not be made: {made.cause('error:')}")
    for name in ("T5", "MobileBERT"):
        yield check(runner, mezzo, hot_job(name))
