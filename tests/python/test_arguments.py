"""The command beside Transformers' arguments and schedules, and TensorBoard."""

import dataclasses
import json
import shlex

import torch
import transformers
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from workspace import Workspace, json_lines, make_rows, parse_lines

SCHEDULES = [
    ("cosine", {"num_cycles": 1.5}),
    ("cosine_with_restarts", {"num_cycles": 2}),
    ("cosine_with_min_lr", {"min_lr": 1e-4}),
    ("cosine_warmup_with_min_lr", {"min_lr_rate": 0.2}),
    ("cosine_warmup_with_min_lr", {"min_lr_rate": 0.2, "warmup_lr_rate": 0.1}),
    ("polynomial", {}),
    ("polynomial", {"power": 2, "lr_end": 1e-4}),
    ("inverse_sqrt", {}),
    ("inverse_sqrt", {"timescale": 7}),
    ("warmup_stable_decay", {"num_decay_steps": 4, "min_lr_ratio": 0.1, "warmup_type": "1-sqrt"}),
    (
        "warmup_stable_decay",
        {
            "num_decay_steps": 4,
            "num_stable_steps": 2,
            "warmup_type": "cosine",
            "decay_type": "1-sqrt",
        },
    ),
]


class Arguments(Workspace):
    def setUp(self):
        super().setUp()
        self.write("a.jsonl", json_lines(make_rows(24)))

    def rates(self, name, arguments, flags):
        kwargs = shlex.quote(json.dumps(arguments))
        schedule = f"--lr_scheduler_type {name} --lr_scheduler_kwargs {kwargs}"
        self.losses(f"--train_file a.jsonl --max_steps 12 {schedule} {flags}")
        return [step["learning_rate"] for step in parse_lines(self.read("out/steps.jsonl"))]

    def test_no_flag_of_training_arguments_is_unknown(self):
        fields = dataclasses.fields(transformers.Seq2SeqTrainingArguments)
        self.assertGreaterEqual(len(fields), 112)
        message = self.refusal(
            "train --mistaken 1 " + " ".join(f"--{field.name} x" for field in fields)
        )
        self.assertEqual(message.count("unknown flag"), 1, message)
        self.assertNotIn("is a flag of", message)

    def test_saved_training_arguments_run(self):
        arguments = transformers.TrainingArguments(
            "out", do_train=True, max_steps=3, save_strategy="no", use_cpu=True
        )
        own = {"task": "classification", "model_name_or_path": "model", "train_file": "a.jsonl"}
        self.write("arguments.json", json.dumps(arguments.to_dict() | own))
        self.mezzo("train arguments.json --learning_rate 1e-3")
        from_file = [step["loss"] for step in parse_lines(self.read("out/steps.jsonl"))]
        self.assertEqual(from_file, self.losses("--train_file a.jsonl --learning_rate 1e-3"))

    def test_all_problems_come_in_one_message(self):
        message = self.refusal(
            "train --learning_rate x --sed 1 --push_to_hub --optim y --do_predict"
        )
        self.assertIn("the command has 8 problems", message)
        for words in (
            "needs a finite number",
            "--seed?",
            "uploading",
            "--optim y",
            "--train_file is required",
            "--output_dir is required",
            "--model_name_or_path is required",
            "Pass --test_file",
        ):
            self.assertIn(words, message)

    def test_schedules_are_those_of_transformers(self):
        for name, arguments in SCHEDULES:
            with self.subTest(name=name, **arguments):
                optimizer = torch.optim.SGD([torch.zeros(1)], lr=1e-3)
                factor = transformers.get_scheduler(name, optimizer, 3, 12, arguments).lr_lambdas[0]
                rates = self.rates(name, arguments, "--learning_rate 1e-3 --warmup_steps 3")
                torch.testing.assert_close(
                    rates, [1e-3 * factor(step) for step in range(12)], rtol=1e-9, atol=1e-15
                )

    def test_plateaus_cut_the_rate_as_in_pytorch_and_after_resuming(self):
        arguments = {"factor": 0.5, "patience": 1, "cooldown": 1, "threshold": 0.3, "min_lr": 2e-4}
        flags = (
            "--learning_rate 1e-3 --validation_file a.jsonl --eval_strategy steps --eval_steps 1"
        )
        flags += " --save_strategy steps --save_steps 5"
        rates = self.rates("reduce_lr_on_plateau", arguments, flags)
        optimizer = torch.optim.SGD([torch.zeros(1)], lr=1e-3)
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, **arguments)
        for rate, line in zip(rates, parse_lines(self.read("out/eval_metrics.jsonl")), strict=True):
            self.assertAlmostEqual(rate, optimizer.param_groups[0]["lr"], delta=1e-12)
            scheduler.step(line["eval_loss"])
        self.assertAlmostEqual(rates[-1], 2e-4, delta=1e-12)
        flags += " --resume_from_checkpoint out/checkpoint-5"
        self.assertEqual(self.rates("reduce_lr_on_plateau", arguments, flags), rates)

    def test_tensorboard_reads_each_step_once_after_resuming(self):
        flags = "--train_file a.jsonl --validation_file a.jsonl --logging_steps 1 --max_steps 4"
        flags += " --save_strategy steps --save_steps 2 --report_to tensorboard"
        self.losses(flags)
        (folder,) = (self.folder / "out/runs").iterdir()
        losses = self.losses(
            f"{flags} --logging_dir {folder} --resume_from_checkpoint out/checkpoint-2"
        )
        events = EventAccumulator(str(folder)).Reload()
        self.assertEqual([event.step for event in events.Scalars("train/loss")], [1, 2, 3, 4])
        torch.testing.assert_close(
            [event.value for event in events.Scalars("train/loss")], losses, rtol=1e-7, atol=0
        )
        (accuracy,) = events.Scalars("eval/accuracy")
        self.assertAlmostEqual(
            accuracy.value,
            json.loads(self.read("out/eval_results.json"))["eval_accuracy"],
            places=6,
        )

    def test_do_predict_writes_what_predict_prints(self):
        flags = "--train_file a.jsonl --do_predict --test_file a.jsonl"
        self.write("out/predictions.jsonl", "my own")
        self.assertIn(
            "predictions.jsonl",
            self.refusal(self.training(f"{flags} --overwrite_output_dir False")),
        )
        self.losses("--train_file a.jsonl")
        self.assertEqual(self.read("out/predictions.jsonl"), "my own")
        self.assertIn(
            "absent.jsonl", self.refusal(self.training(f"{flags} --test_file absent.jsonl"))
        )
        self.losses(flags)
        printed, _ = self.mezzo("predict --model_name_or_path out --fp32 --test_file a.jsonl")
        self.assertEqual(self.read("out/predictions.jsonl"), printed)
        self.losses("--train_file a.jsonl")
        self.assertFalse((self.folder / "out/predictions.jsonl").exists())
