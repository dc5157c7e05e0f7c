"""Times whole training steps in Mezzo and in Transformers, in turn, on the same token ids.

A step is forward with the model's dropout, backward, clipping at 1 and fused AdamW. Transformers
uses autocast, dynamic padding and its default attention, which is SDPA where a model has it. Each
side is a process of its own. After one untimed run each, they take turns on new batches, and
the median counts.

It exits 1 if Mezzo fell back to plain LibTorch or, in the rows for a GPU, if the losses differ.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

from embed import measure_embedding
from growth import measure_growth
from results import Measurement, Result, chart, tables
from rows import ON_GPU, PYTHON_ON_GPU, ROWS, Row, Side, Work, rehearsal
from same_loss import loss_faults
from worker import HERE, Json, Worker, environment

ROOT = HERE.parent
FILES = {"sst2": "sst2/train.tsv", "sst2-sorted": "sst2/train.tsv", "asset": "asset/train.json"}
# Without decay, Mezzo would skip the embeddings of all the tokens that these few steps lack.
OPTIMIZER = {"learning_rate": 2e-5, "weight_decay": 0.01, "max_grad_norm": 1.0}
CURVE_STEPS = 4
GROWTH = "growth"
PREDICT = "predict"
TRAFFIC = "gpu-traffic"  # Counted on the emulator, so it is one of the CPU's rows.
SETTLE_SECONDS = 0.3  # OpenMP's threads spin for 0.2 s after their last task.


@cache
def make_workload(work: Work, file: Path | None, runs: int, shapes: str | None) -> Json:
    request = json.dumps(
        {**asdict(work), "file": file and str(file), "runs": runs, "shapes": shapes}
    )
    command = [sys.executable, str(HERE / "make_batches.py")]
    reply = subprocess.run(command, input=request, stdout=subprocess.PIPE, text=True, check=True)
    return dict(json.loads(reply.stdout))


def file_of(work: Work, args: argparse.Namespace) -> Path | None:
    return Path(args.data) / FILES[work.data] if work.data in FILES else None


def product_ceiling(side: Side, args: argparse.Namespace) -> float:
    """The highest FLOP/s of any bare product, on either engine, in this precision or in fp32."""
    precisions = "bf16|int16" if side.precision == "fastest" else side.precision
    reply = subprocess.run(
        [
            args.bin / "bench_matmul",
            f"--benchmark_filter=^({precisions}|fp32)/(packed|onednn)/",
            "--benchmark_min_time=0.15s",
            "--benchmark_format=json",
        ],
        env=environment(side) | {"OMP_NUM_THREADS": str(side.threads or args.threads)},
        capture_output=True,
        check=True,
    )
    return float(max(run["flops"] for run in json.loads(reply.stdout)["benchmarks"]))


def measure(row: Row, args: argparse.Namespace) -> Result:
    sides = [row.subject, *row.baselines]
    runs = 1 if row.activations_only else 1 + args.runs
    workloads = [
        make_workload(side.work, file_of(side.work, args), runs, args.shapes) for side in sides
    ]
    with ExitStack() as stack:
        workers = []
        for side, workload in zip(sides, workloads, strict=True):
            job = {
                **workload,
                **OPTIMIZER,
                "task": side.work.task,
                "threads": side.threads or args.threads,
                "with_gradients": row.activations_only,
                "curve_steps": CURVE_STEPS,
            }
            workers.append(stack.enter_context(Worker(side, job, args.bin)))
        for worker in workers:
            worker.reply()
        primed = [worker.memory("VmRSS") for worker in workers]

        replies: list[list[Json]] = [[] for _ in workers]
        for _ in range(runs):
            for worker, own in zip(workers, replies, strict=True):
                time.sleep(SETTLE_SECONDS)
                own.append(worker.run())
                print(f"  {worker.side}: {own[-1]['seconds']:.2f} s", file=sys.stderr)
        peaks = [
            own[-1].get("gpu_bytes") or worker.memory("VmHWM")
            for worker, own in zip(workers, replies, strict=True)
        ]
        curves = [worker.curve() if worker.side.work.same_loss else [] for worker in workers]

    measurements = [
        Measurement(
            side=str(side),
            tokens=workload["real_tokens"][1:],
            padding=workload["padding"],
            seconds=[reply["seconds"] for reply in own[1:]],
            memory_bytes=peak - base if row.activations_only else peak,
            timed_loss=fmean(reply["loss"] for reply in own[1:] or own),
            losses=curve,
        )
        for side, workload, own, base, peak, curve in zip(
            sides, workloads, replies, primed, peaks, curves, strict=True
        )
    ]
    share = None
    if "flops" in replies[0][0] and not row.activations_only and not args.gpu:
        flops_per_token = replies[0][0]["flops"] / workloads[0]["real_tokens"][0]
        rate = flops_per_token * measurements[0].tokens_per_second
        share = (rate, product_ceiling(row.subject, args))
    reports = [*workloads, *(reply for own in replies for reply in own)]
    caveats = sorted({caveat for report in reports for caveat in report["caveats"]})
    faults = [f"{work} fell back to plain LibTorch" for work in replies[0][0].get("fallbacks", [])]
    if row.subject.work.same_loss:
        faults += loss_faults(row.subject, *measurements)
    if args.rehearse:
        caveats.append("this is a rehearsal on the CPU, with 2 sequences and the peer in fp32")
    return Result(measurements, share, caveats, faults)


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
        "Mezzo": mezzo[1] if mezzo else "unknown",
        "PyTorch": version("torch"),
        "Transformers": version("transformers"),
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    names = [*ROWS, GROWTH, PREDICT, TRAFFIC]
    listed = f"all of the device's unless given: {', '.join(names)}"
    add("--rows", nargs="*", choices=names, metavar="ROW", help=listed)
    add("--gpu", action="store_true", help="the GPU's rows; scripts/gpu-check builds for them")
    add("--rehearse", action="store_true", help="runs the GPU's rows on the CPU, much smaller")
    add("--shapes", help="a folder of configs and tokenizers to use with random weights, offline")
    data = ROOT.parent / "shared/data"
    add("--data", type=Path, default=data, help="has sst2/train.tsv and asset/train.json")
    add("--runs", type=int, default=3, help="timed runs of each side (default 3)")
    add("--threads", type=int, default=physical_cores(), help="for both sides (default: the cores)")
    add("--bin", type=Path, default=ROOT / "build/bin", help="the built programs")
    add("--json", type=Path, help="keeps every run's time; other rows already in it stay")
    add("--chart", type=Path, help="an SVG file to draw the ratios in")
    args = parser.parse_args()
    if min(args.runs, args.threads) < 1:
        parser.error("--runs and --threads must be positive")
    if args.rows is None:
        args.rows = [name for name in names if (name in ON_GPU | PYTHON_ON_GPU) == args.gpu]
    on_gpu = ["train_step"] if set(args.rows) & set(ON_GPU) else []
    for program in on_gpu if args.gpu else ["train_step", "stock_step", "bench_matmul", "mezzo"]:
        if not (args.bin / program).is_file():
            parser.error(f"{args.bin / program} does not exist; scripts/bench builds it")
    return args


def earlier_results(path: Path | None, setup: Json) -> dict[str, Result]:
    if path is None or not path.exists():
        return {}
    report = json.loads(path.read_text())
    if report["setup"] != setup:
        sys.exit(f"{path} is from another processor or version; remove it, or name another file")
    return {name: Result.from_json(result) for name, result in report["rows"].items()}


def main() -> None:
    args = parse_arguments()
    setup = describe_setup(args)
    print("\n".join(f"{key:<14}{value}" for key, value in setup.items()), flush=True)
    results = earlier_results(args.json, setup)
    for name in args.rows:
        print(name, file=sys.stderr)
        if name == TRAFFIC:
            subprocess.run([args.bin / "gpu_traffic"], check=True)
            continue
        file = file_of(ROWS.get(name, ROWS["sst2"]).subject.work, args)
        if file and not file.is_file():
            print(f"Skipped {name}: {file} does not exist; pass --data")
            continue
        if file and name == GROWTH:
            print(measure_growth(args.bin / "mezzo", file, args.threads), flush=True)
            continue
        if file and name == PREDICT:
            print(measure_embedding(args.bin / "mezzo", file, args.threads, args.runs), flush=True)
            continue
        results[name] = measure(rehearsal(ROWS[name]) if args.rehearse else ROWS[name], args)
        if args.json:
            rows = {key: asdict(result) for key, result in results.items()}
            args.json.write_text(json.dumps({"setup": setup, "rows": rows}, indent=2) + "\n")
    print(tables(results))
    if args.chart:
        args.chart.write_text(chart(results))
    sys.exit(any(result.faults for result in results.values()))


if __name__ == "__main__":
    main()
