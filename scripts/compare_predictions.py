"""Checks that Transformers, given a trained folder, predicts the same labels as `mezzo predict`.

Run it with the Python of scripts/env/python.yml, on a file with the columns of the training file.
Further options go to `mezzo predict`, which runs in fp32 unless they say otherwise. Exits 1 if a
label differs.
"""

import argparse
import csv
import json
import subprocess
import sys
from itertools import batched
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

ROOT = Path(__file__).resolve().parent.parent
BATCH_SIZE = 32


def read_texts(path: Path, column: str) -> list[str]:
    """Reads the file without Mezzo. A table has a header if its column is given by name."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        if path.suffix == ".jsonl":
            return [json.loads(line)[column] for line in file if line.strip()]
        if path.suffix == ".tsv":
            rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
        else:
            rows = list(csv.reader(file))
    index = int(column) - 1 if column.isdigit() else rows.pop(0).index(column)
    return [row[index] for row in rows if row]


def predict_in_mezzo(args: argparse.Namespace, options: list[str]) -> list[dict[str, Any]]:
    if not any(option.startswith(("--fp16", "--bf16")) for option in options):
        options = ["--fp32", *options]
    command = [args.mezzo, "predict", "--model_name_or_path", args.folder, "--test_file", args.file]
    finished = subprocess.run([*command, *options], stdout=subprocess.PIPE, check=False)
    if finished.returncode != 0:
        sys.exit(finished.returncode)
    return [json.loads(line) for line in finished.stdout.splitlines()]


def predict_in_transformers(args: argparse.Namespace) -> tuple[list[str], torch.Tensor]:
    tokenizer = AutoTokenizer.from_pretrained(args.folder)
    model, loading = AutoModelForSequenceClassification.from_pretrained(
        args.folder, output_loading_info=True
    )
    if any(loading.values()):
        sys.exit(f"Transformers does not load {args.folder} cleanly: {loading}")
    settings = json.loads((args.folder / "mezzo.json").read_text())
    columns = [settings[key] for key in ("text_column", "text_pair_column") if settings[key]]
    records = zip(*(read_texts(args.file, column) for column in columns), strict=True)
    parts = []
    for batch in batched(records, BATCH_SIZE, strict=False):
        inputs = tokenizer(
            *map(list, zip(*batch, strict=True)),
            padding=True,
            truncation=True,
            max_length=settings["max_seq_length"],
            return_tensors="pt",
        )
        with torch.inference_mode():
            parts.append(model(**inputs).logits)
    logits = torch.cat(parts)
    return [model.config.id2label[index] for index in logits.argmax(-1).tolist()], logits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, help="what `mezzo train` wrote")
    parser.add_argument("file", type=Path, help="a .csv, .tsv or .jsonl file")
    parser.add_argument("--mezzo", type=Path, default=ROOT / "build/bin/mezzo", help="the command")
    args, options = parser.parse_known_args()

    predictions = predict_in_mezzo(args, options)
    labels, logits = predict_in_transformers(args)
    if len(predictions) != len(labels):
        sys.exit(f"Mezzo read {len(predictions)} records, but there are {len(labels)}")

    agreed = 0
    for number, (prediction, label) in enumerate(zip(predictions, labels, strict=True), start=1):
        if str(prediction["label"]) == label:
            agreed += 1
        else:
            print(f"record {number}: {prediction['label']} in Mezzo, {label} in Transformers")
    gap = (torch.tensor([prediction["logits"] for prediction in predictions]) - logits).abs().max()
    print(f"{agreed} of {len(labels)} labels agree; logits differ by at most {gap:.1e}")
    sys.exit(agreed != len(labels))


if __name__ == "__main__":
    main()
