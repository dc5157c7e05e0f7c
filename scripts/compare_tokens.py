"""Checks that `mezzo tokenize` gives Transformers' ids for all the text in some files.

Run it with the Python of scripts/env/python.yml. Where a model has `spiece.model` but no
`tokenizer.json`, Transformers also needs `sentencepiece` and `protobuf`. The texts are the strings
of a .json or .jsonl file and the lines of any other. Exits 1 if an id differs.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from transformers import AutoTokenizer

ROOT = Path(__file__).resolve().parent.parent
MOST_SHOWN = 10


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def read_texts(path: Path) -> list[str]:
    """The file's distinct texts, none with a line break, as `mezzo tokenize` takes them."""
    content = path.read_text(encoding="utf-8-sig")
    if path.suffix in {".json", ".jsonl"}:
        try:
            values = json.loads(content)
        except json.JSONDecodeError:
            values = [json.loads(line) for line in content.split("\n") if line.strip()]
        content = "\n".join(strings_in(values))
    return list(dict.fromkeys(re.split(r"[\r\n]", content)))


def tokenize_in_mezzo(args: argparse.Namespace, texts: list[str]) -> list[list[int]]:
    command = [args.mezzo, "tokenize", "--model_name_or_path", args.model]
    lines = "".join(f"{text}\n" for text in texts).encode()
    finished = subprocess.run(command, input=lines, stdout=subprocess.PIPE, check=False)
    if finished.returncode != 0:
        sys.exit(finished.returncode)
    return [json.loads(line) for line in finished.stdout.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("model", help="a Transformers folder or a Hub id")
    parser.add_argument("files", type=Path, nargs="+", help="UTF-8 files")
    parser.add_argument("--mezzo", type=Path, default=ROOT / "build/bin/mezzo", help="the command")
    args = parser.parse_args()

    texts = list(dict.fromkeys(text for path in args.files for text in read_texts(path)))
    actual = tokenize_in_mezzo(args, texts)
    expected = AutoTokenizer.from_pretrained(args.model)(texts, verbose=False)["input_ids"]

    differing = [row for row in zip(texts, actual, expected, strict=True) if row[1] != row[2]]
    for text, ours, theirs in differing[:MOST_SHOWN]:
        print(f"{text!a}\n  Mezzo:        {ours}\n  Transformers: {theirs}")
    total = sum(map(len, expected))
    print(f"{len(texts) - len(differing):,} of {len(texts):,} texts agree ({total:,} ids)")
    sys.exit(bool(differing))


if __name__ == "__main__":
    main()
