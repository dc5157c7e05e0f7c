"""A folder in which the built command runs, and records for it."""

import json
import os
import random
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"
COMMAND = os.environ.get("MEZZO_COMMAND")
CLASSES = ["late", "early"]  # Not in the order of the alphabet.


def make_rows(count, seed=0, words=6):
    """Texts of letters from the half of the alphabet that the label names."""
    draw = random.Random(seed)
    halves = ["nopqrstuvwxyz", "abcdefghijklm"]
    return [
        {"text": " ".join(draw.choices(halves[row % 2], k=words + row % 5)), "label": row % 2}
        for row in range(count)
    ]


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@unittest.skipUnless(COMMAND, "MEZZO_COMMAND names no program; scripts/test-python sets it")
class Workspace(unittest.TestCase):
    """It holds `model`, a small BERT. The only Hub is one that a test names."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copytree(FIXTURES / "bert_gelu", self.folder / "model")
        self.variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "HF_HUB_OFFLINE": "1",
            "OMP_NUM_THREADS": "1",
            "no_proxy": "*",
        }

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return (self.folder / name).read_text()

    def start(self, line, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        words = [COMMAND, *shlex.split(line)]
        return subprocess.Popen(
            words, cwd=self.folder, env=self.variables, text=True, **pipes, **options
        )

    def mezzo(self, line, status=0, **options):
        """Returns what it printed, and its messages."""
        with self.start(line, **options) as process:
            out, err = process.communicate()
        self.assertEqual(process.returncode, status, err)
        return out, err

    def refusal(self, line, **options):
        return self.mezzo(line, status=2, **options)[1]

    def training(self, flags, task="classification"):
        return (
            f"train --task {task} --model_name_or_path model --output_dir out --fp32 --max_steps 3 "
            f"--overwrite_output_dir --save_strategy no {flags}"
        )

    def losses(self, flags, task="classification"):
        self.mezzo(self.training(flags, task))
        return [step["loss"] for step in parse_lines(self.read("out/steps.jsonl"))]

    def classes(self):
        return list(json.loads(self.read("out/config.json"))["id2label"].values())
