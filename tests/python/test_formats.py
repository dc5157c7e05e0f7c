"""Files as pyarrow and datasets write them, beside the same rows in JSON Lines."""

import gzip
import io
import json
import math
import resource

import datasets
import pyarrow as pa
from workspace import CLASSES, Workspace, json_lines, make_rows, parse_lines

datasets.disable_progress_bars()


def parquet(rows, features=None, **options):
    file = io.BytesIO()
    datasets.Dataset.from_list(rows, features and datasets.Features(features)).to_parquet(
        file, **options
    )
    return file.getvalue()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


NAMED = {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=CLASSES)}
PASSAGES = [
    {"docid": f"d{i}", "title": "a", "text": row["text"]} for i, row in enumerate(make_rows(24, 1))
]
QUERIES = [{"query_id": f"q{i}", "query": row["text"]} for i, row in enumerate(make_rows(12, 2))]
JUDGED = [
    query | {"positive_passages": [PASSAGES[i]], "negative_passages": [PASSAGES[12 + i]]}
    for i, query in enumerate(QUERIES)
]


class Formats(Workspace):
    def expect_same(self, rows, files, task="classification", flags=""):
        self.write("plain.jsonl", json_lines(rows))
        expected = self.losses(f"--train_file plain.jsonl {flags}", task)
        for name, content in files.items():
            with self.subTest(name):
                self.write(name, content)
                self.assertEqual(self.losses(f"--train_file {name} {flags}", task), expected)
        return expected

    def test_labelled_texts(self):
        rows = make_rows(40)
        lines = json_lines(rows)
        table = "text,label\n" + "".join(f"{row['text']},{row['label']}\n" for row in rows)
        files = {
            "a.jsonl.gz": gzip.compress(lines[:100]) + gzip.compress(lines[100:]),
            "a.jsonl.zst": zstd(lines),
            "a.csv.gz": gzip.compress(table.encode()),
            "a.parquet": parquet(rows, batch_size=7),
            "fasttext.txt": "".join(f"__label__{row['label']} {row['text']}\n" for row in rows),
            "named.parquet": parquet(rows, NAMED),
        }
        expected = self.expect_same(rows, files)
        self.assertEqual(self.classes(), CLASSES)

        self.write("part-0.parquet", parquet(rows[:25]))
        self.write("part-1.parquet", parquet(rows[25:]))
        self.assertEqual(self.losses("--train_file 'part-*.parquet'"), expected)
        out, _ = self.mezzo("predict --model_name_or_path out --test_file 'part-*.parquet'")
        places = [(line["file"], line["line"]) for line in parse_lines(out)]
        self.assertEqual(places[24:26], [("part-0.parquet", 25), ("part-1.parquet", 1)])

    def test_stated_classes_hold_for_bare_numbers_later(self):
        self.write("named.parquet", parquet(make_rows(40), NAMED))
        self.write("bare.jsonl", json_lines(make_rows(40)))
        self.losses("--train_file named.parquet")
        scores = [
            self.mezzo(f"evaluate --model_name_or_path out --validation_file {name}")[0]
            for name in ("named.parquet", "bare.jsonl")
        ]
        self.assertEqual(*scores)

    def test_a_column_for_each_label(self):
        texts = [row["text"] for row in make_rows(20)]
        rows = [
            {"text": text, "labels": ["a"] * (i % 2) + ["b"] * (i % 3 == 0)}
            for i, text in enumerate(texts)
        ]
        table = "".join(f"{text},{i % 2},{int(i % 3 == 0)}\n" for i, text in enumerate(texts))
        self.expect_same(
            rows, {"a.csv": "text,a,b\n" + table, "a.parquet": parquet(rows)}, "multi_label"
        )

    def test_lists_of_tags(self):
        names = ["O", "B-X", "I-X"]
        words = [row["text"].split() for row in make_rows(20)]
        rows = [{"tokens": one, "ner_tags": [i % 3 for i in range(len(one))]} for one in words]
        features = {
            "tokens": datasets.List(datasets.Value("string")),
            "ner_tags": datasets.List(datasets.ClassLabel(names=names)),
        }
        self.write("a.jsonl", json_lines(rows))
        self.write("a.parquet", parquet(rows, features))
        expected = self.losses("--train_file a.jsonl --class_names O,B-X,I-X", "ner")
        self.assertEqual(self.losses("--train_file a.parquet", "ner"), expected)
        self.assertEqual(self.classes(), names)

    def test_passages_in_records_by_id_and_in_beir(self):
        expected = self.expect_same(JUDGED, {"a.parquet": parquet(JUDGED)}, "retrieval")
        self.write("corpus.jsonl", json_lines(PASSAGES))
        by_id = [
            query | {"positive_document_ids": [f"d{i}"], "negative_document_ids": [f"d{12 + i}"]}
            for i, query in enumerate(QUERIES)
        ]
        self.write("ids.jsonl", json_lines(by_id))
        flags = "--dataset_name json --dataset_path ids.jsonl"
        flags += " --corpus_name json --corpus_path corpus.jsonl"
        self.assertEqual(self.losses(flags, "retrieval"), expected)

        self.write_beir({"train": [(i, d, int(d == i)) for i in range(12) for d in (i, 12 + i)]})
        for flags in ("--dataset_name beir", "--train_file beir/qrels/train.tsv"):
            self.assertEqual(self.losses(flags, "retrieval"), expected)

    def write_beir(self, splits):
        corpus = [
            {"_id": one["docid"], "title": one["title"], "text": one["text"]} for one in PASSAGES
        ]
        self.write("beir/corpus.jsonl", json_lines(corpus))
        self.write(
            "beir/queries.jsonl",
            json_lines({"_id": one["query_id"], "text": one["query"]} for one in QUERIES),
        )
        for split, judged in splits.items():
            lines = "".join(f"q{query}\td{passage}\t{grade}\n" for query, passage, grade in judged)
            self.write(f"beir/qrels/{split}.tsv", "query-id\tcorpus-id\tscore\n" + lines)

    def test_beir_grades_are_gains(self):
        grades = {passage: 1 + passage % 3 for passage in range(0, 24, 2)}
        self.write_beir({"dev": [(0, passage, grade) for passage, grade in grades.items()]})
        flags = "--task retrieval --model_name_or_path model --fp32 --dataset_name beir"
        hits = parse_lines(self.mezzo(f"predict {flags}")[0])[0]["hits"]

        def gain(ranked):
            return sum(grade / math.log2(rank + 2) for rank, grade in enumerate(ranked[:10]))

        found = gain([grades.get(int(hit["id"][1:]), 0) for hit in hits])
        scores = json.loads(self.mezzo(f"evaluate {flags}")[0])
        self.assertAlmostEqual(
            scores["eval_ndcg_at_10"], found / gain(sorted(grades.values())[::-1])
        )

    def test_a_damaged_file_is_named(self):
        rows = make_rows(400)
        whole = {
            "a.jsonl.gz": gzip.compress(json_lines(rows)),
            "a.jsonl.zst": zstd(json_lines(rows)),
            "a.parquet": parquet(rows),
        }
        for name, content in whole.items():
            for damaged in (
                content[: len(content) // 2],
                content[:4] + b"\xff" * 60 + content[64:],
            ):
                with self.subTest(name):
                    self.write(name, damaged)
                    self.assertIn(
                        f"error: {name}", self.refusal(self.training(f"--train_file {name}"))
                    )

    def test_a_fault_in_a_shard_names_that_shard(self):
        self.write("part-0.jsonl", json_lines(make_rows(9)))
        self.write("part-1.jsonl", json_lines([*make_rows(2), {"text": "a", "label": 1e300}]))
        message = self.refusal(self.training("--train_file 'part-*'", "regression"))
        self.assertIn("part-1.jsonl:3: the label 1e+300 is too large", message)

    def test_a_file_that_unfolds_without_end_is_refused_in_little_memory(self):
        def cap():
            resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

        for name, squeeze in (("a.jsonl.gz", gzip.compress), ("a.csv.zst", zstd)):
            self.write(name, squeeze(b'{"text": "') + squeeze(b"a" * (1 << 24)) * 512)
            message = self.refusal(self.training(f"--train_file {name}"), preexec_fn=cap)
            self.assertRegex(message, f"{name}.*limit")
