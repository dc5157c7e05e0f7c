"""Times whole training steps in Mezzo and in Transformers, in turn, on the same token ids.

A step is forward with the model's dropout, backward, clipping at 1 and fused AdamW. Transformers
uses SDPA, autocast and dynamic padding. Each run is a process of its own. It first takes an untimed
step on a tiny batch, which allocates the optimizer's state, then the warm-up, then the timed steps.

Transformers goes first, and stops after the step on which a row's time runs out. Mezzo then takes
the same steps. Warm-up steps are given up only if no timed step would be left.
"""

# train_step.py and train_step.cpp read a JSON job on standard input: model, precision, threads,
# learning_rate, max_grad_norm, primer and batches, and for Transformers time_limit. They reply with
# step_seconds, one for each batch that they ran, and caveats.

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent

Json = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """One kind of batch and one precision of Transformers, against some of Mezzo's."""

    data: str
    peer: str
    mezzo: tuple[str, ...]


ROWS = {
    "full-bf16": Row("full", peer="bf16", mezzo=("bf16",)),
    "sst2-bf16": Row("sst2", peer="bf16", mezzo=("bf16",)),
    "sst2-fp32": Row("sst2", peer="fp32", mezzo=("fp16", "bf16")),
    "full-fp32": Row("full", peer="fp32", mezzo=("fp16", "bf16")),
}
DEFAULT_ROWS = ["full-bf16", "sst2-bf16", "sst2-fp32"]


@dataclass(frozen=True)
class Run:
    step_seconds: list[float]
    peak_bytes: int
    caveats: list[str]


@dataclass(frozen=True)
class Side:
    precision: str
    tokens_per_second: float
    peak_bytes: float
    runs: list[Run]


@dataclass(frozen=True)
class Comparison:
    title: str
    warmup: int
    steps: int
    padding: float
    epoch_padding: float
    transformers: Side
    mezzo: list[Side]


def call(program: Path, request: Json) -> tuple[Json, int]:
    """Returns a program's reply and its peak resident bytes.

    A child's peak starts from its parent's, which is why this process never imports PyTorch.
    """
    command = [sys.executable, str(program)] if program.suffix == ".py" else [str(program)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin and child.stdout
        child.stdin.write(json.dumps(request).encode())
        child.stdin.close()
        reply = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{program.name} failed with status {os.waitstatus_to_exitcode(status)}")
    return json.loads(reply), usage.ru_maxrss * 1024


def train(program: Path, job: Json, precision: str) -> Run:
    print(f"  running {program.name} in {precision}", file=sys.stderr)
    reply, peak_bytes = call(program, {**job, "precision": precision})
    return Run(peak_bytes=peak_bytes, **reply)


def compare(row: Row, args: argparse.Namespace) -> Comparison:
    request = {"model": args.model, "data": row.data, "sst2": str(args.sst2)}
    workload, _ = call(HERE / "make_batches.py", {**request, "count": args.warmup + args.steps})
    job = {
        "model": args.model,
        "threads": args.threads,
        "learning_rate": 2e-5,
        "max_grad_norm": 1.0,
        "primer": workload["primer"],
        "batches": workload["batches"],
        "time_limit": args.seconds,
    }
    peer_runs: list[Run] = []
    mezzo_runs: dict[str, list[Run]] = {precision: [] for precision in row.mezzo}
    for rounds_done in range(1, args.rounds + 1):
        peer_runs.append(train(HERE / "train_step.py", job, row.peer))
        # The first round settles the steps, and the others repeat them.
        first_round = peer_runs[0].step_seconds
        job |= {"batches": job["batches"][: len(first_round)], "time_limit": sys.maxsize}
        for precision, runs in mezzo_runs.items():
            runs.append(train(args.program, job, precision))
        if (rounds_done + 1) * sum(first_round) > args.seconds:
            break

    warmup = min(args.warmup, len(job["batches"]) - 1)
    timed = job["batches"][warmup:]
    tokens = sum(batch["real_tokens"] for batch in timed)

    def summarise(precision: str, runs: list[Run]) -> Side:
        seconds = median(sum(run.step_seconds[warmup:]) for run in runs)
        return Side(precision, tokens / seconds, median(run.peak_bytes for run in runs), runs)

    return Comparison(
        title=workload["title"],
        warmup=warmup,
        steps=len(timed),
        padding=1 - tokens / sum(batch["padded_tokens"] for batch in timed),
        epoch_padding=workload["epoch_padding"],
        transformers=summarise(row.peer, peer_runs),
        mezzo=[summarise(precision, runs) for precision, runs in mezzo_runs.items()],
    )


def format_comparison(result: Comparison) -> str:
    peer = result.transformers

    def figures(library: str, side: Side) -> str:
        name = f"{library} {side.precision}"
        return f"  {name:<18}{side.tokens_per_second:>14.1f}{side.peak_bytes / 1e9:>10.2f}"

    def ratios(side: Side) -> str:
        speed = side.tokens_per_second / peer.tokens_per_second
        return f"{speed:>8.2f}x{side.peak_bytes / peer.peak_bytes:>8.2f}x"

    runs = [run for side in [peer, *result.mezzo] for run in side.runs]
    lines = [
        f"  {result.title}: {result.padding:.1%} padding ({result.epoch_padding:.1%} in the epoch)",
        f"  warm-up steps {result.warmup}, timed steps {result.steps}, rounds {len(peer.runs)}",
        f"  {'':<18}{'real tokens/s':>14}{'peak GB':>10}{'speed':>9}{'memory':>9}",
        figures("Transformers", peer),
        *(figures("Mezzo", side) + ratios(side) for side in result.mezzo),
        *sorted({f"  Note: {caveat}." for run in runs for caveat in run.caveats}),
    ]
    return "\n".join(lines)


def physical_cores() -> int:
    """Counts the cores that this process may use, without hyperthreads, as PyTorch prefers."""
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings"
    paths = [Path(siblings.format(cpu)) for cpu in os.sched_getaffinity(0)]
    return len({path.read_text() if path.exists() else path for path in paths})


def describe_setup(args: argparse.Namespace) -> Json:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.*)", cpuinfo, re.MULTILINE)
    features = ["avx2", "avx512f", "avx512_bf16", "avx512_fp16", "amx_bf16"]
    present = [feature for feature in features if feature in cpuinfo.split()]
    mezzo = re.search(r"^ +VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE)
    return {
        "processor": " ".join([name[1] if name else platform.machine(), *present]),
        "threads": args.threads,
        "model": args.model,
        "Mezzo": mezzo[1] if mezzo else "unknown",
        "PyTorch": version("torch"),
        "Transformers": version("transformers"),
    }


def parse_arguments() -> argparse.Namespace:
    class Formatter(argparse.ArgumentDefaultsHelpFormatter, argparse.RawDescriptionHelpFormatter):
        pass

    parser = argparse.ArgumentParser(
        "scripts/bench", description=__doc__, formatter_class=Formatter
    )
    add = parser.add_argument
    add("--rows", nargs="+", choices=ROWS, default=DEFAULT_ROWS, help="batches-peer's precision")
    add("--model", default="google-bert/bert-base-uncased", help="a folder or Hub id")
    add("--sst2", type=Path, default=ROOT.parent / "shared/data/sst2/train.tsv", help="a TSV file")
    add("--steps", type=int, default=6, help="timed steps in a round")
    add("--warmup", type=int, default=2, help="untimed steps before them")
    add("--rounds", type=int, default=3, help="rounds to take the median of, if time allows")
    add("--seconds", type=float, default=120, help="time for Transformers' steps in each row")
    add("--threads", type=int, default=physical_cores(), help="for both sides")
    add("--program", type=Path, default=ROOT / "build/bin/train_step", help="Mezzo's side")
    add("--json", type=Path, help="also write the results, with every step's time, to this file")
    args = parser.parse_args()
    if min(args.steps, args.rounds, args.threads) < 1 or args.warmup < 0:
        parser.error("--steps, --rounds and --threads must be positive, and --warmup not negative")
    if not args.program.is_file():
        parser.error(f"{args.program} does not exist; scripts/build train_step makes it")
    return args


def main() -> None:
    args = parse_arguments()
    report = {"setup": describe_setup(args), "rows": {}}
    print("\n".join(f"{key:<14}{value}" for key, value in report["setup"].items()))
    for name in args.rows:
        print(f"\n{name}", flush=True)
        if ROWS[name].data == "sst2" and not args.sst2.is_file():
            print(f"  skipped: {args.sst2} does not exist; pass --sst2")
            continue
        result = compare(ROWS[name], args)
        print(format_comparison(result), flush=True)
        report["rows"][name] = asdict(result)
        if args.json:
            args.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()
