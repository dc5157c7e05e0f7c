"""Makes the batches that both sides train on. compare.py sends a request and reads the reply."""

import json
import random
import sys
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from statistics import fmean
from typing import Any

from transformers import AutoConfig, AutoTokenizer

FULL_SEQUENCES = 16
FULL_LENGTH = 128
SST2_SEQUENCES = 32
SEED = 0


@dataclass(frozen=True)
class Example:
    ids: list[int]
    label: int


Batch = tuple[Example, ...]


def real_tokens(batch: Batch) -> int:
    return sum(len(example.ids) for example in batch)


def padded_tokens(batch: Batch) -> int:
    return len(batch) * max(len(example.ids) for example in batch)


def random_batch(sequences: int, length: int, vocab_size: int) -> Batch:
    return tuple(
        Example(random.choices(range(1, vocab_size), k=length), label=index % 2)
        for index in range(sequences)
    )


def read_sst2(path: Path, model: str, max_length: int) -> list[Example]:
    """Reads `sentence<tab>label` lines, under a header or not."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    examples = []
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        text, _, label = line.rpartition("\t")
        if label in {"0", "1"}:
            ids = tokenizer.encode(text, truncation=True, max_length=max_length)
            examples.append(Example(ids, int(label)))
        elif number > 1:
            sys.exit(f"{path}:{number}: expected a sentence, a tab, and 0 or 1")
    if len(examples) < SST2_SEQUENCES:
        sys.exit(f"{path}: expected at least {SST2_SEQUENCES} sentences")
    return examples


def most_typical(epoch: list[Batch], count: int) -> list[Batch]:
    """Picks the batches nearest to the mean size, so that even one stands for the whole epoch."""
    real, padded = fmean(map(real_tokens, epoch)), fmean(map(padded_tokens, epoch))

    def distance(batch: Batch) -> float:
        return abs(real_tokens(batch) / real - 1) + abs(padded_tokens(batch) / padded - 1)

    ranked = sorted(epoch, key=distance)
    return [ranked[index % len(ranked)] for index in range(count)]


def to_json(batch: Batch) -> dict[str, Any]:
    return {
        "input_ids": [example.ids for example in batch],
        "labels": [example.label for example in batch],
        "real_tokens": real_tokens(batch),
        "padded_tokens": padded_tokens(batch),
    }


def make_workload(request: dict[str, Any]) -> dict[str, Any]:
    random.seed(SEED)
    config = AutoConfig.from_pretrained(request["model"])
    length = min(FULL_LENGTH, config.max_position_embeddings)
    if request["data"] == "full":
        title = f"full {FULL_SEQUENCES} x {length}"
        epoch = [
            random_batch(FULL_SEQUENCES, length, config.vocab_size) for _ in range(request["count"])
        ]
    else:
        title = f"SST-2, batch {SST2_SEQUENCES}"
        examples = read_sst2(Path(request["sst2"]), request["model"], length)
        random.shuffle(examples)
        epoch = list(batched(examples, SST2_SEQUENCES, strict=False))
    return {
        "title": title,
        "epoch_padding": 1 - sum(map(real_tokens, epoch)) / sum(map(padded_tokens, epoch)),
        "primer": to_json(random_batch(2, 8, config.vocab_size)),
        "batches": [to_json(batch) for batch in most_typical(epoch, request["count"])],
    }


if __name__ == "__main__":
    json.dump(make_workload(json.load(sys.stdin)), sys.stdout)
