"""The verdicts of scripts/gpu-check, on runs and outputs that are made up."""

import json
import math
import subprocess
import sys
import tempfile
import time
import unittest
from dataclasses import replace
from pathlib import Path

from gpu_check import package, testing, training
from gpu_check.runner import ROOT, Finished, Runner, Status
from results import Measurement
from rows import ON_GPU
from same_loss import loss_faults


class InFolder(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))


class Stages(InFolder):
    def test_one_that_fails_does_not_stop_the_others(self) -> None:
        stages = ["probe", "sanitize", "--device", "cpu", "--logs", str(self.folder)]
        finished = subprocess.run(
            [sys.executable, "-m", "gpu_check", self.folder / "absent", *stages],
            cwd=ROOT / "benchmarks",
            env={"PATH": ""},
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(finished.returncode, 1)
        summary = (self.folder / "summary.md").read_text()
        self.assertIn(summary, finished.stdout)
        self.assertRegex(
            summary, r"probe \| FAILED .*g\+\+ 13.*CMake.*Ninja.*minilm from --prepare"
        )
        self.assertIn("sanitize | skipped", summary)

    def test_a_command_is_killed_at_the_deadline_and_its_output_is_kept(self) -> None:
        runner = Runner(self.folder, self.folder, "cpu", [])
        runner.begin("test")
        runner.deadline = time.monotonic() + 0.5
        finished = runner.run("sh", "-c", "echo begun; sleep 600")
        self.assertNotEqual(finished.status, 0)
        self.assertIn("begun", (self.folder / "test.log").read_text().splitlines())
        self.assertEqual(runner.failure("").status, Status.NO_TIME)

    def test_a_crash_is_put_down_to_the_test_that_was_running(self) -> None:
        output = "[ RUN      ] A.First\n[       OK ] A.First\n[ RUN      ] A.Next/fp16\nAborted\n"
        self.assertEqual(testing.faults_in(Finished(-6, output)), ["A.Next/fp16: Aborted"])


class Curves(InFolder):
    def faults(self, last_fp32: float, last_fp16: float, skipped: int = 0) -> list[str]:
        outputs = {}
        for name, last in {"fp32": last_fp32, "fp16": last_fp16, "bf16": last_fp32}.items():
            run = outputs[name] = self.folder / name
            run.mkdir(exist_ok=True)
            lines = [json.dumps({"loss": loss}) for loss in [1.0] * 20 + [last] * 20]
            (run / "metrics.jsonl").write_text("\n".join(lines))
            counts = {"applied_steps": 40, "skipped_steps": skipped if name == "fp16" else 0}
            (run / "train_results.json").write_text(json.dumps(counts))
        return training.compare(outputs)[0]

    def test_pass_only_if_they_fall_together(self) -> None:
        self.assertEqual(self.faults(0.5, 0.504), [])
        self.assertEqual(self.faults(0.5, 0.506), ["fp16 is over 1% from fp32"])
        self.assertEqual(self.faults(1.0, 1.0), ["fp32 did not learn"])
        self.assertEqual(self.faults(0.5, 0.5, skipped=10), ["fp16 skipped 20% of its steps"])


class HotArchitectures(unittest.TestCase):
    def test_pass_only_if_every_step_is_near_fp32s(self) -> None:
        curves = {"close": [2.0, 1.009], "far": [2.0, 1.011], "broken": [math.nan, 1.0]}
        losses = {name: {"fp32": [2.0, 1.0], "mezzo": own} for name, own in curves.items()}
        faults = ["far is over 1% from fp32", "broken is over 1% from fp32"]
        self.assertEqual(package.faults_in(losses), faults)


class BenchmarkLosses(unittest.TestCase):
    def test_must_agree_with_and_without_dropout(self) -> None:
        side = ON_GPU["gpu-128"].subject
        peer = Measurement("", [1] * 3, 0, [1.0] * 3, 0, timed_loss=0.7, losses=[0.7, 0.4])
        close = replace(peer, timed_loss=0.72, losses=[0.7, 0.404])
        self.assertEqual(loss_faults(side, close, peer), [])
        for wrong in (0.6, math.nan):
            self.assertEqual(len(loss_faults(side, replace(peer, timed_loss=wrong), peer)), 1)
            self.assertEqual(len(loss_faults(side, replace(peer, losses=[0.7, wrong]), peer)), 1)
