"""Named data sets, from a mock that the datasets library loads them from too."""

import gzip
import json
import re
import shutil
import subprocess
import sys

import transformers
from mock_hub import MockHub
from test_formats import JUDGED, NAMED, datasets, parquet
from workspace import CLASSES, FIXTURES, Workspace, json_lines, make_rows, parse_lines

ROWS = make_rows(48)
CARD = b"""---
configs:
- config_name: one
  data_files:
  - split: train
    path: one/train-*
  - split: validation
    path: [one/held.parquet]
- config_name: two
  data_dir: two
---
"""
LAYOUTS = {
    "acme/card": {
        "README.md": CARD,
        "one/train-1.parquet": parquet(ROWS[20:30], NAMED),
        "one/train-0.parquet": parquet(ROWS[:20], NAMED),
        "one/held.parquet": parquet(ROWS[30:], NAMED),
        "two/train.parquet": parquet(ROWS[5:]),
        "two/dev.parquet": parquet(ROWS[:5]),
    },
    "acme/names": {
        "my_training.jsonl.gz": gzip.compress(json_lines(ROWS[:30])),
        "val-1.jsonl.gz": gzip.compress(json_lines(ROWS[30:40])),
        "contest.jsonl.gz": gzip.compress(json_lines(ROWS[40:])),
    },
    "acme/folders": {
        "data/train/a.jsonl": json_lines(ROWS[:9]),
        "data/train/b.jsonl": json_lines(ROWS[9:30]),
        "data/valid/a.jsonl": json_lines(ROWS[30:]),
    },
    "acme/shards": {
        "data/train-00000-of-00001.parquet": parquet(ROWS[:30]),
        "data/validation-00000-of-00001.parquet": parquet(ROWS[30:]),
        "train.parquet": parquet(ROWS),
    },
}
CHOICES = [
    ("acme/card", "one"),
    ("acme/card", "two"),
    ("acme/names", None),
    ("acme/folders", None),
    ("acme/shards", None),
]
# The two settings keep it from hosts other than the Hub.
LOAD = """
import datasets, json, sys
datasets.config.USE_PARQUET_EXPORT = datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
for choice in json.loads(sys.argv[1]):
    print(json.dumps({name: list(rows) for name, rows in datasets.load_dataset(*choice).items()}))
"""


class OnHub(Workspace):
    def setUp(self):
        super().setUp()
        self.hub = self.enterContext(MockHub())
        self.variables |= {
            "HF_ENDPOINT": self.hub.url,
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }


class DataSets(OnHub):
    def setUp(self):
        super().setUp()
        for name, files in LAYOUTS.items():
            self.hub.add("datasets/" + name, files)

    def test_splits_are_those_of_the_datasets_library_and_so_is_the_cache(self):
        words = [sys.executable, "-c", LOAD, json.dumps(CHOICES)]
        loaded = subprocess.run(
            words, env=self.variables, capture_output=True, text=True, check=False
        )
        self.assertEqual(loaded.returncode, 0, loaded.stderr)
        self.hub.downloads.clear()
        for (name, config), splits in zip(CHOICES, parse_lines(loaded.stdout), strict=True):
            with self.subTest(name=name, config=config):
                for split, rows in splits.items():
                    self.write(f"{split}.jsonl", json_lines(rows))
                files = "--train_file train.jsonl --validation_file validation.jsonl"
                named = f"--dataset_name {name} --do_eval" + (
                    f" --dataset_config_name {config}" if config else ""
                )
                expected = self.losses(files), self.read("out/eval_results.json")
                self.assertEqual((self.losses(named), self.read("out/eval_results.json")), expected)
        self.assertEqual(self.hub.downloads, [])

    def test_it_runs_offline_later_and_from_a_folder(self):
        flags = "--dataset_name acme/card --dataset_config_name one"
        expected = self.losses(flags)
        self.assertEqual(self.classes(), CLASSES)
        self.assertNotIn("one/held.parquet", self.hub.downloads)
        self.variables["HF_HUB_OFFLINE"] = "1"
        self.assertEqual(self.losses(flags), expected)
        for name, content in LAYOUTS["acme/card"].items():
            self.write("local/" + name, content)
        self.assertEqual(self.losses("--dataset_name local --dataset_config_name one"), expected)

    def test_a_script_gives_way_to_the_conversion(self):
        self.hub.add("datasets/acme/old", {"old.py": b"raise SystemExit"})
        self.hub.add(
            "datasets/acme/old", {"plain/train/0000.parquet": parquet(ROWS)}, "refs/convert/parquet"
        )
        self.write("a.jsonl", json_lines(ROWS))
        self.assertEqual(
            self.losses("--dataset_name acme/old"), self.losses("--train_file a.jsonl")
        )
        self.assertNotIn("old.py", self.hub.downloads)

    def test_refusals_give_the_choices(self):
        for flags, words in {
            "--dataset_name acme/card": "--dataset_config_name with one of one, two",
            "--dataset_name acme/names --do_predict": "_split_name with one of train, validation",
            "--dataset_name acme/absent": "acme/absent",
        }.items():
            self.assertIn(words, self.refusal(self.training(flags)))

    def test_a_run_does_not_resume_on_other_records(self):
        flags = "--dataset_name acme/folders --save_strategy steps --save_steps 2"
        whole = self.losses(flags)
        flags += " --resume_from_checkpoint out/checkpoint-2"
        self.assertEqual(self.losses(flags), whole)
        self.hub.add(
            "datasets/acme/folders",
            LAYOUTS["acme/folders"] | {"data/train/b.jsonl": json_lines(ROWS)},
        )
        self.assertIn("does not hold what it held", self.refusal(self.training(flags)))


class Jobs(OnHub):
    """The commands of docs/jobs.md, on small models under the published names."""

    def add_model(self, name, fixture):
        folder = shutil.copytree(FIXTURES / fixture, self.folder / fixture)
        config = transformers.AutoConfig.from_pretrained(folder)
        if hasattr(config, "max_position_embeddings"):
            config.max_position_embeddings = 512
            transformers.AutoModel.from_config(config).save_pretrained(folder)
        self.hub.add(name, {path.name: path.read_bytes() for path in folder.iterdir()})

    def test_each_runs_with_the_program_and_the_task_changed(self):
        self.add_model("google-bert/bert-base-uncased", "bert_gelu")
        self.add_model("google/mt5-small", "mt5")
        self.add_model("google/mobilebert-uncased", "mobilebert")
        self.add_model("funnel-transformer/small-base", "funnel_base")
        self.hub.add(
            "datasets/Tevatron/scifact", {"train.jsonl.gz": gzip.compress(json_lines(JUDGED))}
        )
        features = {
            "text": datasets.List(datasets.Value("string")),
            "labels": datasets.List(datasets.ClassLabel(names=["2", "3", "P1-1"])),
        }
        cases = parquet(
            [{"text": [row["text"]] * 2, "labels": [row["label"]]} for row in ROWS[:8]], features
        )
        card = b"---\nconfigs:\n- config_name: ecthr_a\n  data_dir: ecthr_a\n"
        card += b"- config_name: scotus\n  data_dir: scotus\n---\n"
        splits = {f"ecthr_a/{split}.parquet": cases for split in ("train", "validation", "test")}
        self.hub.add("datasets/coastalcph/lex_glue", {"README.md": card} | splits)
        texts = [row["text"] for row in ROWS[:8]]
        records = {
            "seq2seq": [{"translation": {"com": text, "sim": text[:5]}} for text in texts],
            "ner": [{"tokens": text.split()[:3], "ner_tags": ["O", "B-X", "O"]} for text in texts],
        }
        table = "sentence1,label\n" + "".join(f"{text},{i % 2}\n" for i, text in enumerate(texts))

        manual = (FIXTURES.parents[1] / "docs/jobs.md").read_text().replace("\\\n", " ")
        jobs = re.findall(
            r"^python (?:-m )?\S+ (.*)\n\nmezzo train (--task (\w+).*?) +\.\.\.$",
            manual,
            re.MULTILINE,
        )
        self.assertEqual(len(jobs), 5)
        for original, own, task in jobs:
            with self.subTest(task):
                shutil.rmtree(self.folder / "out", ignore_errors=True)
                for split in ("train", "dev"):
                    self.write(f"{split}.json", json_lines(records.get(task, [])))
                    self.write(f"{split}.csv", table)
                self.mezzo(f"train {own} {original.replace('--task ecthr_a', '')}")
                self.assertGreater(
                    json.loads(self.read("out/train_results.json"))["applied_steps"], 0
                )
                if task == "multi_label":
                    self.assertEqual(self.classes(), ["2", "3", "P1-1"])
                    self.assertTrue(json.loads(self.read("out/mezzo.json"))["hierarchical"])
                    self.assertEqual(len(parse_lines(self.read("out/predictions.jsonl"))), 8)
