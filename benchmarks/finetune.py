"""Fine-tunes a classifier or a tagger in Transformers, in fp32: the peer of docs/results.md.

It trains as Trainer does by default: fused AdamW, clipping at 1, linear decay, shuffled and padded
batches. Score the saved folder with `mezzo evaluate`, so that both sides share one metric.
"""

import argparse
import csv
import math
from collections.abc import Iterator
from itertools import batched, groupby, islice
from pathlib import Path
from typing import Any

import torch
import transformers

IGNORED = -100

Example = dict[str, Any]


def read_classes(
    path: Path, tokenizer: transformers.PreTrainedTokenizerBase
) -> tuple[list[Example], list[str]]:
    """Reads a CSV file with a header, of texts and their labels."""
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    names = sorted({label for _, label in rows})
    examples = [
        {**tokenizer(text, truncation=True), "labels": names.index(label)} for text, label in rows
    ]
    return examples, names


def read_tags(
    path: Path, tokenizer: transformers.PreTrainedTokenizerBase
) -> tuple[list[Example], list[str]]:
    """Reads CoNLL, and labels the first piece of each word."""
    lines = map(str.split, path.read_text(encoding="utf-8").split("\n"))
    sentences = [list(group) for has_words, group in groupby(lines, bool) if has_words]
    names = sorted({line[-1] for sentence in sentences for line in sentence})
    examples = []
    for sentence in sentences:
        inputs = tokenizer(
            [line[0] for line in sentence], is_split_into_words=True, truncation=True
        )
        words = inputs.word_ids()
        labels = [
            IGNORED if word in {None, previous} else names.index(sentence[word][-1])
            for previous, word in zip([None, *words], words, strict=False)
        ]
        examples.append({**inputs, "labels": labels})
    return examples, names


def shuffled_batches(examples: list[Example], size: int) -> Iterator[list[Example]]:
    """Goes on from epoch to epoch."""
    while True:
        for rows in batched(torch.randperm(len(examples)).tolist(), size, strict=False):
            yield [examples[row] for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--task", choices=["classification", "ner"], required=True)
    parser.add_argument("--model_name_or_path", required=True)
    parser.add_argument("--train_file", type=Path, required=True)
    parser.add_argument("--output_dir", type=Path, required=True)
    parser.add_argument("--max_steps", type=int, required=True)
    parser.add_argument("--per_device_train_batch_size", type=int, default=8)
    parser.add_argument("--learning_rate", type=float, default=5e-5)
    parser.add_argument("--warmup_ratio", type=float, default=0)
    parser.add_argument("--seed", type=int, default=42)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model_name_or_path)
    if args.task == "ner":
        examples, names = read_tags(args.train_file, tokenizer)
        auto_model = transformers.AutoModelForTokenClassification
        collate = transformers.DataCollatorForTokenClassification(tokenizer)
    else:
        examples, names = read_classes(args.train_file, tokenizer)
        auto_model = transformers.AutoModelForSequenceClassification
        collate = transformers.DataCollatorWithPadding(tokenizer)
    model = auto_model.from_pretrained(
        args.model_name_or_path,
        id2label=dict(enumerate(names)),
        label2id={name: index for index, name in enumerate(names)},
    ).train()

    optimizer = torch.optim.AdamW(
        model.parameters(), args.learning_rate, weight_decay=0, fused=True
    )
    schedule = transformers.get_linear_schedule_with_warmup(
        optimizer, math.ceil(args.warmup_ratio * args.max_steps), args.max_steps
    )
    batches = shuffled_batches(examples, args.per_device_train_batch_size)
    for batch in islice(batches, args.max_steps):
        model(**collate(batch)).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.save_pretrained(args.output_dir)
    tokenizer.save_pretrained(args.output_dir)


if __name__ == "__main__":
    main()
