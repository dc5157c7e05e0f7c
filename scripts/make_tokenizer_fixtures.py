"""Records what Transformers' tokenizers do, for Mezzo's tokenizer and its tests.

Run it with the Python of scripts/env/python.yml, with `sentencepiece` and `protobuf` added (say by
`pip install --target DIR` and PYTHONPATH). For KIND in wordpiece and unigram, it writes:

    tests/fixtures/KIND/<form>/            one small tokenizer in each form that checkpoints have
    tests/fixtures/KIND/cases.jsonl        texts, and the ids that each form gives them
    tests/fixtures/KIND/forms.jsonl        each form's size, special ids and a decoded sequence
    src/io/tokenizers/text/character_ranges.h   the tokenizers' classes of characters
"""

import io
import json
import random
import shutil
import string
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceTrainer
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import AddedToken
from tokenizers.normalizers import NFD, BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer, WhitespaceSplit
from transformers import AutoTokenizer, BertTokenizer

ROOT = Path(__file__).resolve().parent.parent
WORDPIECE = ROOT / "tests" / "fixtures" / "wordpiece"
UNIGRAM = ROOT / "tests" / "fixtures" / "unigram"
RANGES_HEADER = ROOT / "src" / "io" / "tokenizers" / "text" / "character_ranges.h"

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
FUNNEL_VOCABULARY = ["<pad>", "<unk>", "<cls>", "<sep>", "<mask>", *VOCABULARY[5:], "<s>"]

UNIGRAM_CORPUS = [
    "The quick brown fox jumps over the lazy dog.",
    "The dog is playing in the café, isn't it?",
    "the other dog's playing in the rain, and they are singing!",
    "New York 東京 සිංහල aa aaa 2 _ < >",
]
# A few of SentencePiece's nmt_nfkc rules, which would take 240 KB whole.
UNIGRAM_RULES = {
    "\t": " ",
    "\x07": "",
    "\u200d": " ",
    "\ufffd": " ",
    "e\u0301": "é",
    "ﬁ": "fi",
    "ａ": "a",
    "ｅ": "e",
    "ｅ\u0301": "é",
    "¨": " \u0308",
}
SENTINELS = 3

WORDPIECE_TEXTS = [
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
    "<cls><mask> <s></s> <sep> <MASK>",
    "a" * 101,
    "東" * 2 + " " + "ස" * 34,  # Over 100 bytes, but not over 100 characters.
]
UNIGRAM_TEXTS = [
    "",
    " \t\r\n",
    "The dog's playing , is n't it ?",
    "  café cafe\u0301 CAFÉ ﬁn a¨b ",
    "ｅ\u0301 ｅ\u0301\u0301 ａ\u0301b",  # Only a cluster under 6 bytes is replaced whole.
    "東京。a東b සිංහල ස\u200dල",
    "🙂🙂 a🙂b 👩\u200d💻",
    "pl\x00a\x07y\x7fi\ufffdng a\x0bb\x85c\u00a0d\u2028e\u3000f\u200bg",
    "▁the▁▁dog ▁",
    "aaaaaaa ....",  # Cuts with equal scores.
    "the <extra_id_0> dog<extra_id_2>s <extra_id_3> <extra_id_1",
    "a</s>b <pad> <unk>🙂 </ｓ> <0x41>",
    "New York New\tYork ﬁx fix <Ent>s\n<e> é<e> <e>2 (<e>)",
]
SHORT, LONG, LONGER = "a b", "c d e f g", "h i j k l m n"
LENGTH_CASES: list[dict[str, Any]] = [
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


def write_lines(path: Path, records: Iterable[object]) -> None:
    lines = (json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    path.write_text("".join(lines), encoding="utf-8")


def edit_json(path: Path, **changes: object) -> None:
    write_json(path, json.loads(path.read_text(encoding="utf-8")) | changes)


def write_vocab_form(name: str, pieces: list[str] = VOCABULARY, **config: object) -> Path:
    folder = WORDPIECE / name
    folder.mkdir(parents=True)
    (folder / "vocab.txt").write_text("\n".join(pieces) + "\n", encoding="utf-8")
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "BertTokenizer", **config})
    return folder


def write_json_form(name: str, **config: object) -> None:
    """As Transformers 5 saves a tokenizer with added tokens; `config` is then edited in."""
    tokenizer = BertTokenizer(vocab={piece: i for i, piece in enumerate(VOCABULARY)})
    tokenizer.add_tokens(["New York", "play"])
    tokenizer.add_special_tokens({"extra_special_tokens": ["<Ent>"]})
    tokenizer.save_pretrained(WORDPIECE / name)
    edit_json(WORDPIECE / name / "tokenizer.json")
    edit_json(WORDPIECE / name / "tokenizer_config.json", **config)


def write_wordpiece_forms() -> None:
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
    write_vocab_form("funnel", FUNNEL_VOCABULARY, tokenizer_class="FunnelTokenizer")


def train_unigram(size: int, *, byte_fallback: bool = False) -> ModelProto:
    def code_points(text: str) -> str:
        return " ".join(f"{ord(c):X}" for c in text)

    trained = io.BytesIO()
    with tempfile.NamedTemporaryFile("w") as rules:
        rules.writelines(f"{code_points(a)}\t{code_points(b)}\n" for a, b in UNIGRAM_RULES.items())
        rules.flush()
        SentencePieceTrainer.train(
            sentence_iterator=iter(UNIGRAM_CORPUS),
            model_writer=trained,
            vocab_size=size + 256 * byte_fallback,
            byte_fallback=byte_fallback,
            normalization_rule_tsv=rules.name,
            character_coverage=1.0,
            pad_id=0,
            eos_id=1,
            unk_id=2,
            bos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
    model = ModelProto.FromString(trained.getvalue())
    model.normalizer_spec.ClearField("normalization_rule_tsv")
    return model


def write_spiece_form(name: str, model: ModelProto, **config: object) -> Path:
    folder = UNIGRAM / name
    folder.mkdir(parents=True)
    (folder / "spiece.model").write_bytes(model.SerializeToString())
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "T5Tokenizer", **config})
    return folder


def write_unigram_json_forms(spiece_folder: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(spiece_folder)
    tokenizer.save_pretrained(UNIGRAM / "older_json")
    tokenizer.add_tokens(["New York", "ﬁx", AddedToken("\n", normalized=False)])
    entities = [AddedToken("<Ent>", rstrip=True), AddedToken("<e>", single_word=True)]
    tokenizer.add_special_tokens({"extra_special_tokens": entities}, False)
    tokenizer.save_pretrained(UNIGRAM / "json")
    edit_json(UNIGRAM / "json" / "tokenizer.json")
    edit_json(UNIGRAM / "json" / "tokenizer_config.json")

    # As Transformers 4 wrote it: the model has no type, and the pipeline is not Transformers 5's.
    older = UNIGRAM / "older_json"
    pipeline = json.loads((older / "tokenizer.json").read_text(encoding="utf-8"))
    squeeze = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}
    edit_json(
        older / "tokenizer.json",
        model={key: pipeline["model"][key] for key in ("unk_id", "vocab")},
        normalizer={"type": "Sequence", "normalizers": [pipeline["normalizer"], squeeze]},
        pre_tokenizer={"type": "Metaspace", "replacement": "▁", "add_prefix_space": True},
    )
    config = {
        "tokenizer_class": "T5TokenizerFast",
        "additional_special_tokens": [f"<extra_id_{i}>" for i in range(SENTINELS)],
        "extra_ids": SENTINELS,
        "legacy": False,
        "clean_up_tokenization_spaces": True,
    }
    write_json(older / "tokenizer_config.json", config)


def write_unigram_forms() -> None:
    t5 = write_spiece_form("t5", train_unigram(62), extra_ids=SENTINELS, legacy=True)
    write_unigram_json_forms(t5)

    mt5 = train_unigram(62, byte_fallback=True)
    for number in reversed(range(SENTINELS)):
        mt5.pieces.add(piece=f"▁<extra_id_{number}>", score=0, type="USER_DEFINED")
    write_spiece_form("mt5", mt5, extra_ids=0, additional_special_tokens=None)
    write_spiece_form("mt5_unlisted", mt5, extra_ids=0)  # Its sentinels become added tokens.


def record(folder: Path, texts: list[str]) -> None:
    forms = {path.name: AutoTokenizer.from_pretrained(path) for path in sorted(folder.iterdir())}
    cases = []
    for case in [*({"text": text} for text in texts), *LENGTH_CASES]:
        ids, type_ids = {}, {}
        for name, tokenizer in forms.items():
            encoding = tokenizer(
                **case, truncation="max_length" in case, return_token_type_ids=True
            )
            ids[name] = encoding["input_ids"]
            if any(encoding["token_type_ids"]):
                type_ids[name] = encoding["token_type_ids"]
        cases.append({**case, "ids": ids, "type_ids": type_ids})
    write_lines(folder / "cases.jsonl", cases)

    summaries = []
    for name, tokenizer in forms.items():
        size = len(tokenizer)
        generated = [
            *range(size - 8, size + 2),  # Added tokens, then ids with no token.
            *random.Random(0).choices(range(size), k=20),
            *tokenizer.encode("the dog 's playing , is n't it ? a ' b ."),
        ]
        summaries.append(
            {
                "form": name,
                "size": size,
                "mask": tokenizer.mask_token_id,
                "unknown": tokenizer.unk_token_id,
                "special": sorted(tokenizer.all_special_ids),
                "generated": generated,
                "decoded": tokenizer.decode(generated, skip_special_tokens=True),
            }
        )
    write_lines(folder / "forms.jsonl", summaries)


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

#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {{

// clang-format off
{body}// clang-format on

}}  // namespace mezzo::tokenizers
""",
        encoding="utf-8",
    )


def main() -> None:
    for folder in (WORDPIECE, UNIGRAM):
        shutil.rmtree(folder, ignore_errors=True)
    write_wordpiece_forms()
    write_unigram_forms()
    record(WORDPIECE, WORDPIECE_TEXTS)
    record(UNIGRAM, UNIGRAM_TEXTS)
    write_character_ranges()


if __name__ == "__main__":
    main()
