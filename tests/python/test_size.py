"""Files of several pieces, the cache of their tokens, and prediction as records come."""

import json

from workspace import Workspace, json_lines, make_rows, parse_lines

ROWS = make_rows(60_000, words=40)
CONTENT = json_lines(ROWS)


class LargeFiles(Workspace):
    def setUp(self):
        super().setUp()
        self.write("large.jsonl", CONTENT)

    def entries(self):
        """Each with what a new copy would change."""
        return {
            path: path.stat().st_ino for path in self.folder.glob(".cache/mezzo/data/*.mezzo-rows")
        }

    def test_tokens_are_kept_by_data_tokenizer_and_settings(self):
        first = self.losses("--train_file large.jsonl --threads 3")
        entries = self.entries()
        self.assertEqual(len(entries), 2)
        self.assertEqual({path.stat().st_mode & 0o77 for path in entries}, {0})
        self.assertEqual(self.losses("--train_file large.jsonl --threads 3"), first)
        self.assertEqual(self.entries(), entries)

        self.assertNotEqual(self.losses("--train_file large.jsonl --max_seq_length 30"), first)
        self.assertEqual(len(self.entries()), 3)
        self.write(
            "model/vocab.txt",
            self.read("model/vocab.txt")
            .replace("\na\n", "\n?!\n")
            .replace("\nb\n", "\na\n")
            .replace("\n?!\n", "\nb\n"),
        )
        self.assertNotEqual(self.losses("--train_file large.jsonl"), first)
        self.assertEqual(len(self.entries()), 4)
        self.write("large.jsonl", CONTENT.replace(b" a ", b" c "))
        self.losses("--train_file large.jsonl")
        self.assertEqual(len(self.entries()), 6)

    def test_a_damaged_entry_is_made_again(self):
        first = self.losses("--train_file large.jsonl")
        cut, changed = self.entries()
        cut.write_bytes(cut.read_bytes()[:1000])
        content = changed.read_bytes()
        changed.write_bytes(content[:5000] + bytes(1 << 20) + content[5000 + (1 << 20) :])
        _, messages = self.mezzo(self.training("--train_file large.jsonl"))
        self.assertEqual(messages.count("is damaged, so it is made again"), 2)
        self.assertEqual(
            [step["loss"] for step in parse_lines(self.read("out/steps.jsonl"))], first
        )

    def test_processes_share_the_work_and_threads_change_nothing(self):
        lines = [self.training(f"--train_file large.jsonl --output_dir out{i}") for i in range(3)]
        for process in [self.start(line) for line in lines]:
            _, messages = process.communicate()
            self.assertEqual(process.returncode, 0, messages)
        made = sorted(path.read_bytes() for path in self.entries())
        self.assertEqual(len(made), 2)
        self.losses("--train_file large.jsonl --threads 4 --cache_dir other")
        self.assertEqual(
            sorted(path.read_bytes() for path in self.folder.glob("other/mezzo/*.mezzo-rows")), made
        )

    def test_a_run_resumes_exactly_without_its_cache(self):
        flags = "--train_file large.jsonl --group_by_length --save_strategy steps --save_steps 2"
        whole = self.losses(flags)
        for path in self.entries():
            path.unlink()
        self.assertEqual(self.losses(f"{flags} --resume_from_checkpoint out/checkpoint-2"), whole)

    def test_prediction_goes_through_every_piece(self):
        self.losses("--train_file large.jsonl --max_train_samples 20 --max_seq_length 4")
        predict = "predict --model_name_or_path out --per_device_eval_batch_size 512 --test_file"
        out, messages = self.mezzo(f"{predict} large.jsonl --max_predict_samples 59999")
        lines = parse_lines(out)
        self.assertEqual([line["line"] for line in lines], list(range(1, 60_000)))
        self.assertIn("59999 texts, 59999 truncated", messages)
        self.write("last.jsonl", json_lines(ROWS[-2:-1]))
        alone = json.loads(self.mezzo(f"{predict} last.jsonl")[0])
        self.assertAlmostEqual(lines[-1]["score"], alone["score"], delta=0.01)

    def test_standard_input_is_answered_as_it_comes(self):
        self.losses("--train_file large.jsonl --max_train_samples 20")
        for lines in (["a b c", "☃", "x, y"], [json.dumps({"text": text}) for text in "abc"]):
            with self.start("predict --model_name_or_path out --test_file -") as process:
                for number, line in enumerate([*lines, *lines[:1] * 9], 1):
                    print(line, file=process.stdin, flush=True)
                    self.assertEqual(json.loads(process.stdout.readline())["line"], number)
                _, messages = process.communicate()
            self.assertEqual(process.returncode, 0, messages)
