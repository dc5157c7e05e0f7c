"""Records what Transformers' BertTokenizer does, for Mezzo's tokenizer and its tests.

Run it with the Python of scripts/env/python.yml. It writes:

    tests/fixtures/wordpiece/<form>/       one small tokenizer in each form that checkpoints have
    tests/fixtures/wordpiece/cases.jsonl   texts, and the ids that each form gives them
    src/io/text/bert_character_ranges.h    the tokenizer's classes of characters
"""

import json
import shutil
import string
import sys
import textwrap
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import Any

from tokenizers.normalizers import NFD, BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer, WhitespaceSplit
from transformers import AutoTokenizer, BertTokenizer

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests" / "fixtures" / "wordpiece"
RANGES_HEADER = ROOT / "src" / "io" / "text" / "bert_character_ranges.h"

LETTERS = [
    *string.ascii_lowercase,
    *"CTéσς東京සංහලිカガ\u1112\u1161\u11ab\u0307\U0001d165\U0001d16d",
]
VOCABULARY = [
    *["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
    *".,!?'$#[]<>—。🙂한",
    *["the", "The", "cafe", "café", "Café", "Cafe", "un", "##believ", "##able", "play", "##ing"],
    *LETTERS,
    *(f"##{letter}" for letter in LETTERS),
]

TEXTS = [
    "",
    " \t\r\n",
    "The cafe, unbelievable!",
    "Café CAFÉ cafe\u0301",
    "playing's $cost—##ing",
    "東京。a東b \uf900 カガ 한",
    "සිංහල ස\u200dල",
    "🙂 a🙂 👩\u200d💻",
    "pl\x00a\x07y\x7fi\u00adn\ufffdg a\x0bb\x85c\ue000d",
    "a\u00a0b\u2003c\u2028d\u3000e",
    "İ ΣΣ",
    "a\U0001d16d\u0301\U0001d165",  # NFD reorders the two marks that stay.
    "a\u2e43b a\u1ac0b",  # Punctuation and a mark that are newer than the tokenizer's tables.
    "play7 playing",
    "a[MASK]b [mask] [SEP][CLS] [MASK",
    "replaying New York new  york NEW YORKER <Ent> <ent> <e>",
    "a" * 101,
    "東" * 2 + " " + "ස" * 34,  # Over 100 bytes, but not over 100 characters.
]
SHORT, LONG, LONGER = "a b", "c d e f g", "h i j k l m n"
CASES: list[dict[str, Any]] = [
    *({"text": text} for text in TEXTS),
    *({"text": LONG, "max_length": length} for length in (2, 6, 7)),
    {"text": SHORT, "text_pair": LONG},
    *(
        {"text": first, "text_pair": second, "max_length": length}
        for first, second in [(SHORT, LONG), (LONGER, LONG), (LONG, LONGER), (LONG, LONG)]
        for length in (4, 9, 10)
    ),
]


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False) + "\n", encoding="utf-8")


def write_vocab_form(name: str, **config: object) -> Path:
    folder = FIXTURES / name
    folder.mkdir(parents=True)
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n", encoding="utf-8")
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "BertTokenizer", **config})
    return folder


def write_json_form(name: str, **config: object) -> None:
    """As Transformers 5 saves a tokenizer with added tokens; `config` is then edited in."""
    tokenizer = BertTokenizer(vocab={piece: i for i, piece in enumerate(VOCABULARY)})
    tokenizer.add_tokens(["New York", "play"])
    tokenizer.add_special_tokens({"extra_special_tokens": ["<Ent>"]})
    tokenizer.save_pretrained(FIXTURES / name)
    for file, changes in [("tokenizer.json", {}), ("tokenizer_config.json", config)]:
        path = FIXTURES / name / file
        write_json(path, json.loads(path.read_text(encoding="utf-8")) | changes)


def write_forms() -> None:
    size = len(VOCABULARY)
    write_vocab_form("uncased")
    write_vocab_form("cased", do_lower_case=False)
    write_vocab_form("accents_kept", strip_accents=False, tokenize_chinese_chars=False)
    write_vocab_form(
        "added_in_config",
        added_tokens_decoder={
            size: {"content": "New York", "normalized": True, "special": False},
            size + 1: {"content": "<Ent>", "lstrip": True, "normalized": False, "special": True},
        },
        mask_token="<e>",
    )
    older = write_vocab_form("added_in_older_files", additional_special_tokens=["<Ent>"])
    write_json(older / "added_tokens.json", {"new york": size, "<Ent>": size + 1})
    write_json(older / "special_tokens_map.json", {"cls_token": {"content": "<e>"}})
    write_json_form("json")
    write_json_form("json_overruled", do_lower_case=False, strip_accents=True)


def write_cases() -> None:
    lines = []
    forms = {path.name: AutoTokenizer.from_pretrained(path) for path in sorted(FIXTURES.iterdir())}
    for case in CASES:
        ids = {}
        for name, tokenizer in forms.items():
            encoding = tokenizer(**case, truncation="max_length" in case)
            ids[name] = encoding["input_ids"]
        record = {**case, "ids": ids}
        if "text_pair" in case:
            record["type_ids"] = encoding["token_type_ids"]
        lines.append(json.dumps(record, separators=(",", ":")) + "\n")
    (FIXTURES / "cases.jsonl").write_text("".join(lines), encoding="utf-8")


def ranges_table(name: str, belongs: Callable[[str], bool]) -> str:
    surrogates = range(0xD800, 0xE000)
    ranges = []
    for inside, run in groupby(
        range(sys.maxunicode + 1), lambda c: c not in surrogates and belongs(chr(c))
    ):
        if inside:
            code_points = list(run)
            ranges.append(f"{{0x{code_points[0]:X},_0x{code_points[-1]:X}}},")
    body = textwrap.fill(" ".join(ranges), 100, initial_indent="    ", subsequent_indent="    ")
    head = f"inline constexpr auto {name} = std::to_array<CharacterRange>({{"
    return f"{head}\n{body.replace('_', ' ')}\n}});\n"


def write_character_ranges() -> None:
    def step(**on: bool) -> Callable[[str], str]:
        steps = ["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"]
        normalizer = BertNormalizer(**dict.fromkeys(steps, False) | on)
        return lambda text: str(normalizer.normalize_str(text))

    clean = step(clean_text=True)
    space_chinese = step(handle_chinese_chars=True)
    strip = step(strip_accents=True)
    nfd, spaces, words = NFD(), WhitespaceSplit(), BertPreTokenizer()
    tables = {
        "kDroppedCharacters": lambda c: not clean(c),
        "kWhiteSpace": lambda c: not spaces.pre_tokenize_str(c),
        "kChineseCharacters": lambda c: space_chinese(c) != c,
        "kNonspacingMarks": lambda c: not strip(c) and nfd.normalize_str(c) == c,
        "kPunctuation": lambda c: (c, (1, 2)) in words.pre_tokenize_str(f"a{c}a"),
    }
    body = "\n".join(ranges_table(name, belongs) for name, belongs in tables.items())
    RANGES_HEADER.write_text(
        f"""\
// Generated by scripts/make_tokenizer_fixtures.py.
//
// Transformers classifies characters by an older Unicode than utf8proc's. These are its classes.
#pragma once

#include <array>

namespace mezzo {{

struct CharacterRange {{
  char32_t first;
  char32_t last;
}};

// clang-format off
{body}// clang-format on

}}  // namespace mezzo
""",
        encoding="utf-8",
    )


def main() -> None:
    shutil.rmtree(FIXTURES, ignore_errors=True)
    write_forms()
    write_cases()
    write_character_ranges()


if __name__ == "__main__":
    main()
