"""How the `mezzo` command's time and memory grow with its data and with its steps."""

import json
import os
import shutil
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from rows import BERT
from worker import HERE, memory_of

SIZES = (200_000, 2_000_000)
STEPS = (200, 500, 1000, 2000)
# With BERT's vocabulary. So small that any growth would stand out.
SMALL_BERT = {
    "model_type": "bert",
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 256,
}


class Command:
    def __init__(self, program: Path, folder: Path, threads: int) -> None:
        self.output = folder / "out"
        self.log = folder / "log"
        self.cache = folder / "cache"
        self.words: list[str | Path] = [
            program,
            "train",
            "--output_dir",
            self.output,
            "--overwrite_output_dir",
        ]
        self.words += ["--threads", str(threads), "--save_strategy", "no"]

    def start(self, *flags: str | Path) -> subprocess.Popen[bytes]:
        with self.log.open("w") as log:
            variables = os.environ | {"MEZZO_DATA_CACHE": str(self.cache)}
            return subprocess.Popen([*self.words, *flags], stdout=log, stderr=log, env=variables)

    def check(self, status: int) -> None:
        if status != 0:
            raise SystemExit(f"mezzo failed:\n{self.log.read_text()}")

    def run(self, *flags: str | Path) -> tuple[float, int]:
        """Returns the seconds and the peak resident bytes."""
        start = time.perf_counter()
        _, status, usage = os.wait4(self.start(*flags).pid, 0)
        self.check(status)
        return time.perf_counter() - start, 1024 * usage.ru_maxrss


def reading(
    command: Command, folder: Path, sst2: Path, classify: list[str | Path], threads: int
) -> list[str]:
    """A run of one step on copies of SST-2's rows, so that its time is that of starting."""
    rows = sst2.read_text(encoding="utf-8").strip().splitlines()
    rows = [row for row in rows if row.endswith(("\t0", "\t1"))]
    lines = ["| Rows | First start, s | Second start, s | Peak GB |", "|---|---|---|---|"]
    file = folder / "copies.tsv"
    for size in SIZES:
        with file.open("w", encoding="utf-8") as out:
            out.write("sentence\tlabel\n")
            out.writelines(row + "\n" for row in islice(cycle(rows), size))
        shutil.rmtree(command.cache, ignore_errors=True)
        flags = [*classify, "--train_file", file, "--max_steps", "1"]
        (first, peak), (second, later_peak) = command.run(*flags), command.run(*flags)
        lines.append(
            f"| {size:,} | {first:.2f} | {second:.2f} | {max(peak, later_peak) / 1e9:.3f} |"
        )
    words: list[str | Path] = [sys.executable, HERE / "map_rows.py", file, BERT, str(threads)]
    peer = float(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout)
    return [
        *lines,
        "",
        f"datasets.map alone, on the last: {peer:.2f} s, {peer / first:.2f} times the first start.",
    ]


def long_run(command: Command, sst2: Path, classify: list[str | Path]) -> list[str]:
    flags = ["--max_steps", str(STEPS[-1] + 100), "--logging_steps", "1"]
    metrics = command.output / "metrics.jsonl"
    metrics.unlink(missing_ok=True)
    process = command.start(*classify, "--train_file", sst2, *flags)
    peaks = []
    for step in STEPS:
        while not metrics.exists() or metrics.read_bytes().count(b"\n") < step:
            command.check(process.poll() or 0)
            time.sleep(0.05)
        peaks.append(f"{memory_of(process.pid, 'VmHWM') / 1e6:.1f} MB at step {step:,}")
    command.check(process.wait())
    return [f"Peak memory of one run: {', '.join(peaks)}."]


def measure_growth(program: Path, sst2: Path, threads: int) -> str:
    with TemporaryDirectory() as name:
        folder = Path(name)
        command = Command(program, folder, threads)
        (folder / "config.json").write_text(json.dumps(SMALL_BERT))
        (folder / "text.txt").write_text("a few words to draw the weights with\n")
        fresh: list[str | Path] = [
            "--config_name",
            folder / "config.json",
            "--tokenizer_name",
            BERT,
        ]
        fresh += ["--train_file", folder / "text.txt", "--line_by_line", "--mlm_probability", "0.9"]
        command.run("--task", "mlm", "--max_steps", "1", *fresh)
        model = command.output.rename(folder / "small")

        classify: list[str | Path] = ["--task", "classification", "--model_name_or_path", model]
        lines = [
            *reading(command, folder, sst2, classify, threads),
            *long_run(command, sst2, classify),
        ]
    return "\n".join(["", "Growth, with a BERT of 2 layers of width 64", "", *lines])
