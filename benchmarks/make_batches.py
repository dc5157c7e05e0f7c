"""Makes the batches that both sides train on, new ones for each run.

bench.py sends a `Work`, its file, any folder of shapes and the number of runs, and reads the reply.
"""

import json
import random
import sys
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from statistics import fmean
from typing import Any

import transformers
from stand_ins import locate

IGNORED = -100
MASKED_SHARE = 0.15
SEED = 0


@dataclass(frozen=True)
class Example:
    ids: list[int]
    labels: list[int]  # A class, one for each token, or a target text.
    target_tokens: int = 0


Batch = tuple[Example, ...]


def real_tokens(batch: Batch) -> int:
    return sum(len(example.ids) + example.target_tokens for example in batch)


def padded_tokens(batch: Batch) -> int:
    longest_target = max(example.target_tokens for example in batch)
    return len(batch) * (max(len(example.ids) for example in batch) + longest_target)


def random_example(task: str, length: int, tokenizer: transformers.PreTrainedTokenizer) -> Example:
    ids = random.choices(range(1, tokenizer.vocab_size), k=length)
    if task == "classification":
        return Example(ids, [random.randrange(2)])
    if task == "seq2seq":
        return Example(ids, ids, length)
    labels = [IGNORED] * length
    for place in random.sample(range(length), round(MASKED_SHARE * length)):
        labels[place], ids[place] = ids[place], tokenizer.mask_token_id
    return Example(ids, labels)


def read_sst2(path: Path, tokenizer: transformers.PreTrainedTokenizer) -> list[Example]:
    """Reads `sentence<tab>label` lines, under a header or not."""
    examples = []
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        text, _, label = line.rpartition("\t")
        if label in {"0", "1"}:
            examples.append(Example(tokenizer.encode(text, truncation=True), [int(label)]))
        elif number > 1:
            sys.exit(f"{path}:{number}: expected a sentence, a tab, and 0 or 1")
    return examples


def read_asset(path: Path, tokenizer: transformers.PreTrainedTokenizer) -> list[Example]:
    """Reads an object whose `data` lists complex and simple sentences, `com` and `sim`."""
    pairs = json.loads(path.read_text(encoding="utf-8"))["data"]
    encoded = [(tokenizer.encode(pair["com"]), tokenizer.encode(pair["sim"])) for pair in pairs]
    return [Example(source, target, len(target)) for source, target in encoded]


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
        "labels": [example.labels for example in batch],
    }


def make_workload(work: dict[str, Any]) -> dict[str, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model, caveats = locate(work["model"], work["task"], work["shapes"], random=work["same_loss"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    random.seed(SEED)
    steps = work["runs"] * work["steps"]
    if work["data"] == "full":
        count = steps * work["sequences"]
        examples = [random_example(work["task"], work["length"], tokenizer) for _ in range(count)]
    else:
        read = read_asset if work["data"] == "asset" else read_sst2
        examples = read(Path(work["file"]), tokenizer)
        if len(examples) < work["sequences"]:
            sys.exit(f"{work['file']}: expected at least {work['sequences']} records")
        random.shuffle(examples)
    if work["data"] == "sst2-sorted":
        examples.sort(key=lambda example: len(example.ids))
    batches = most_typical(list(batched(examples, work["sequences"])), steps)
    runs = list(batched(batches, work["steps"]))
    return {
        "model": model,
        "caveats": caveats,
        "primer": to_json(tuple(random_example(work["task"], 8, tokenizer) for _ in range(2))),
        "runs": [[to_json(batch) for batch in run] for run in runs],
        "real_tokens": [sum(map(real_tokens, run)) for run in runs],
        "padding": 1 - sum(map(real_tokens, batches)) / sum(map(padded_tokens, batches)),
    }


if __name__ == "__main__":
    json.dump(make_workload(json.load(sys.stdin)), sys.stdout)
