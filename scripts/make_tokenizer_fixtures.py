"""Records what Transformers' tokenizers do, for the tests of Mezzo's.

Run it with the Python of scripts/env/python.yml, with `sentencepiece` and `protobuf` added (say by
`pip install --target DIR` and PYTHONPATH). For KIND in wordpiece, unigram, bpe and pipelines, it
writes:

    tests/fixtures/KIND/<form>/            one small tokenizer in each form that checkpoints have
    tests/fixtures/KIND/cases.jsonl        texts, and the ids and offsets that each form gives them
    tests/fixtures/KIND/forms.jsonl        each form's size, special ids and a decoded sequence
"""

import io
import json
import random
import shutil
import string
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceTrainer
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre
from transformers import AutoTokenizer, BertTokenizer, PreTrainedTokenizerBase

ROOT = Path(__file__).resolve().parent.parent
WORDPIECE = ROOT / "tests" / "fixtures" / "wordpiece"
UNIGRAM = ROOT / "tests" / "fixtures" / "unigram"
BPE = ROOT / "tests" / "fixtures" / "bpe"
PIPELINES = ROOT / "tests" / "fixtures" / "pipelines"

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
MPNET_VOCABULARY = [
    *["<s>", "<pad>", "</s>", "<unk>", *VOCABULARY],
    *(c for c in string.digits + string.punctuation if c not in VOCABULARY),
    *(f"##{digit}" for digit in string.digits),
    "<mask>",
]

UNIGRAM_CORPUS = [
    "The quick brown fox jumps over the lazy dog.",
    "The dog is playing in the café, isn't it?",
    "the other dog's playing in the rain, and they are singing!",
    "New York 東京 සිංහල aa aaa 2 _ < >",
]
ASCII_CORPUS = [*UNIGRAM_CORPUS, f"{string.digits} {string.punctuation}"]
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
T5_IDS = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}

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
    "the \u3000<mask> cafe",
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
    "<s>the  <mask> dog<s>NOTUSED ",
    "\x07the ﬁ\x07n",  # What is dropped shifts the offsets.
]
BPE_TEXTS = [
    "",
    " \t\r\n",
    "The dog's playing , is n't it ? They'RE 2024",
    " the  dog   is\tin\n\nthe     rain ",
    "café cafe\u0301 a\u0323\u0307\u0301 q\u0307\u0323 \u212b \u1112\u1161\u11ab ﬁn",
    "東京。a東b සිංහල 🙂 👩\u200d💻",
    "a\u00a0b \u00a0c\u180e d\u3000\x85e\x00",
    "aaaaaaa ....",
    "<s>the \u3000<mask> dog</s>s <mask><pad> <mas",
    "[CLS]the \u3000[MASK] dog[SEP]s  [MASK] [unused0]",
]
PIPELINE_TEXTS = [
    *BPE_TEXTS,
    "The CAFÉ İ ½ ㎏ x²12 un_believable unbelievable ##ing @@ing",
    "a-b--c, d!? (e) -f-",
    "<e>  the<e> dog <e>",
]
WORDS = ["The", "", "café's", "東京🙂", "dog"]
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


def write_pipeline(folder: Path, tokenizer: Tokenizer, **config: object) -> Path:
    folder.mkdir(parents=True)
    write_json(folder / "tokenizer.json", json.loads(tokenizer.to_str()))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", **config}
    write_json(folder / "tokenizer_config.json", settings)
    return folder


def save_form(source: Path, folder: Path, **config: object) -> Path:
    """The tokenizer.json that Transformers makes of `source`, with only `config` beside it."""
    return write_pipeline(folder, AutoTokenizer.from_pretrained(source).backend_tokenizer, **config)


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
    mpnet = write_vocab_form("mpnet_vocab", MPNET_VOCABULARY, tokenizer_class="MPNetTokenizer")
    save_form(mpnet, WORDPIECE / "mpnet", tokenizer_class="MPNetTokenizer")


def train_unigram(size: int, corpus: list[str], **options: object) -> ModelProto:
    def code_points(text: str) -> str:
        return " ".join(f"{ord(c):X}" for c in text)

    trained = io.BytesIO()
    with tempfile.NamedTemporaryFile("w") as rules:
        rules.writelines(f"{code_points(a)}\t{code_points(b)}\n" for a, b in UNIGRAM_RULES.items())
        rules.flush()
        SentencePieceTrainer.train(
            sentence_iterator=iter(corpus),
            model_writer=trained,
            vocab_size=size,
            normalization_rule_tsv=rules.name,
            character_coverage=1.0,
            num_threads=1,
            minloglevel=2,
            **options,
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
    t5 = write_spiece_form(
        "t5",
        train_unigram(62, UNIGRAM_CORPUS, byte_fallback=False, **T5_IDS),
        extra_ids=SENTINELS,
        legacy=True,
    )
    write_unigram_json_forms(t5)

    mt5 = train_unigram(62 + 256, UNIGRAM_CORPUS, byte_fallback=True, **T5_IDS)
    for number in reversed(range(SENTINELS)):
        mt5.pieces.add(piece=f"▁<extra_id_{number}>", score=0, type="USER_DEFINED")
    write_spiece_form("mt5", mt5, extra_ids=0, additional_special_tokens=None)
    write_spiece_form("mt5_unlisted", mt5, extra_ids=0)  # Its sentinels become added tokens.


def write_fairseq_forms() -> None:
    model = train_unigram(95, ASCII_CORPUS)
    for name, tokenizer_class in [
        ("xlm_roberta", "XLMRobertaTokenizer"),
        ("camembert", "CamembertTokenizer"),
    ]:
        folder = write_spiece_form(f"{name}_spiece", model, tokenizer_class=tokenizer_class)
        (folder / "spiece.model").rename(folder / "sentencepiece.bpe.model")
        save_form(folder, UNIGRAM / name, tokenizer_class=tokenizer_class)
    # As the multilingual MiniLM: XLM-R's pipeline under the plain class.
    roles = {"unk_token": "<unk>", "pad_token": "<pad>", "mask_token": "<mask>"}
    save_form(
        UNIGRAM / "xlm_roberta", UNIGRAM / "plain", cls_token="<s>", sep_token="</s>", **roles
    )


def train_bpe(size: int, first_tokens: list[str]) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=first_tokens,
        initial_alphabet=pre.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([*UNIGRAM_CORPUS, "a    a    a"], trainer)
    return tokenizer


def write_roberta_forms() -> None:
    tokenizer = train_bpe(320, ["<s>", "<pad>", "</s>", "<unk>"])
    files = BPE / "roberta_files"
    files.mkdir(parents=True)
    tokenizer.model.save(str(files))
    write_json(files / "tokenizer_config.json", {"tokenizer_class": "RobertaTokenizer"})

    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True, normalized=True)])
    tokenizer.post_processor = processors.RobertaProcessing(
        ("</s>", 2), ("<s>", 0), add_prefix_space=False
    )
    write_pipeline(BPE / "roberta", tokenizer, tokenizer_class="RobertaTokenizer")
    for name, settings in [
        ("roberta_prefixed", {"add_prefix_space": True}),
        ("roberta_untrimmed", {"trim_offsets": False}),
    ]:
        write_pipeline(BPE / name, tokenizer, tokenizer_class="RobertaTokenizerFast", **settings)

    # As it was published: the model has no type, and a merge is one string.
    path = BPE / "roberta" / "tokenizer.json"
    model = json.loads(path.read_text(encoding="utf-8"))["model"]
    edit_json(path, model={"vocab": model["vocab"], "merges": list(map(" ".join, model["merges"]))})


def write_modernbert_form() -> None:
    tokenizer = train_bpe(320, [])
    tokenizer.normalizer = norm.NFC()
    roles = {f"{role}_token": f"[{role.upper()}]" for role in ("unk", "cls", "sep", "pad")}
    tokenizer.add_tokens(["   ", "  "])
    tokenizer.add_special_tokens([*roles.values(), AddedToken("[MASK]", lstrip=True)])
    tokenizer.add_tokens(["[unused0]"])
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B [SEP]",
        special_tokens=[(token, tokenizer.token_to_id(token)) for token in ("[CLS]", "[SEP]")],
    )
    write_pipeline(
        BPE / "modernbert",
        tokenizer,
        clean_up_tokenization_spaces=True,
        model_input_names=["input_ids", "attention_mask"],
        mask_token="[MASK]",
        **roles,
    )


def write_own_pipeline(name: str, model: models.Model, **stages: object) -> None:
    """The model's ids 1 to 3 are [UNK], [CLS] and [SEP]."""
    tokenizer = Tokenizer(model)
    for stage, steps in stages.items():
        setattr(tokenizer, stage, steps)
    tokenizer.add_tokens([AddedToken("<e>", lstrip=True, rstrip=True)])
    write_pipeline(
        PIPELINES / name,
        tokenizer,
        model_input_names=["input_ids", "token_type_ids", "attention_mask"],
        unk_token="[UNK]",
        cls_token="[CLS]",
        sep_token="[SEP]",
    )


def write_pipeline_forms() -> None:
    """Between them and the other forms, every step that Mezzo has."""
    pieces = {piece: i for i, piece in enumerate(VOCABULARY)}
    cls, sep = ("[CLS]", 2), ("[SEP]", 3)
    write_own_pipeline(
        "unaccented",
        models.WordPiece(
            {piece.replace("##", "@@"): i for piece, i in pieces.items()},
            unk_token="[UNK]",
            continuing_subword_prefix="@@",
            max_input_chars_per_word=12,
        ),
        normalizer=norm.Sequence([norm.NFKD(), norm.StripAccents(), norm.Lowercase()]),
        pre_tokenizer=pre.Sequence([pre.Whitespace(), pre.Digits(individual_digits=True)]),
        post_processor=processors.BertProcessing(sep, cls),
        decoder=decoders.WordPiece("@@", cleanup=False),
    )
    write_own_pipeline(
        "uncleaned",
        models.WordPiece(pieces, unk_token="[UNK]"),
        normalizer=norm.BertNormalizer(clean_text=False),
        pre_tokenizer=pre.Sequence([pre.BertPreTokenizer(), pre.Digits()]),
        post_processor=processors.RobertaProcessing(sep, cls),
    )
    scored = [*VOCABULARY[:5], "▁", "▁the", "he▁d", "ing", *LETTERS]
    write_own_pipeline(
        "first_marked",
        models.Unigram([(piece, -1 - i / 8) for i, piece in enumerate(scored)], 1),
        normalizer=norm.Sequence([norm.Strip(), norm.NFD(), norm.Replace("..", "…")]),
        pre_tokenizer=pre.Metaspace(prepend_scheme="first", split=False),
        decoder=decoders.Metaspace(prepend_scheme="never"),
    )
    merges = [("t", "h"), ("th", "e"), ("a", "a"), ("aa", "a")]
    letters = [*VOCABULARY[:5], *"-,▁", *LETTERS, *map("".join, merges)]
    write_own_pipeline(
        "characters",
        models.BPE({p: i for i, p in enumerate(letters)}, merges, unk_token="[UNK]", fuse_unk=True),
        normalizer=norm.Sequence([norm.Prepend("▁"), norm.Replace(Regex("[0-9]*$"), "-")]),
        pre_tokenizer=pre.Sequence(
            [
                pre.Split(Regex(r"\s"), "removed"),
                pre.Split("▁", "merged_with_next"),
                pre.Punctuation("merged_with_previous"),
            ]
        ),
    )
    trained = json.loads(train_bpe(290, VOCABULARY[:4]).to_str())["model"]
    words = r"(?i:'s|'re)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|\s*[\r\n]+|\s+(?!\S)"
    template = processors.TemplateProcessing(
        "[CLS] [CLS] $A:1", "[CLS] [CLS] $A:1 [SEP] $B:2", [cls, sep]
    )
    write_own_pipeline(
        "own_pattern",
        models.BPE(
            trained["vocab"] | {"playing": 290},
            list(map(tuple, trained["merges"])),
            ignore_merges=True,
        ),
        normalizer=norm.NFKC(),
        pre_tokenizer=pre.Sequence(
            [
                pre.Split(Regex(words), "isolated"),
                pre.Split("-", "contiguous"),
                pre.ByteLevel(add_prefix_space=False, use_regex=False),
            ]
        ),
        post_processor=processors.Sequence([processors.ByteLevel(), template]),
        decoder=decoders.Sequence([decoders.ByteLevel()]),
    )


def offsets_of(tokenizer: PreTrainedTokenizerBase, text: str) -> str:
    """Each token as "begin-end:word", counted in bytes."""
    encoding = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    places = zip(encoding["offset_mapping"], encoding.word_ids(), strict=True)
    return " ".join(
        f"{len(text[:begin].encode())}-{len(text[:end].encode())}:{word}"
        for (begin, end), word in places
    )


def ids_of_words(folder: Path) -> list[int]:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    # For the plain class, Transformers 5 ignores the argument add_prefix_space.
    if isinstance(tokenizer.backend_tokenizer.pre_tokenizer, pre.ByteLevel):
        tokenizer.backend_tokenizer.pre_tokenizer.add_prefix_space = True
    return list(tokenizer(WORDS, is_split_into_words=True)["input_ids"])


def record(folder: Path, texts: list[str]) -> None:
    forms = {path.name: AutoTokenizer.from_pretrained(path) for path in sorted(folder.iterdir())}
    cases = []
    for case in [*({"text": text} for text in texts), *LENGTH_CASES]:
        ids, type_ids = {}, {}
        for name, tokenizer in forms.items():
            # Funnel was trained with the type ids that Transformers 5 leaves out by default.
            typed = name == "funnel" or None
            encoding = tokenizer(
                **case, truncation="max_length" in case, return_token_type_ids=typed
            )
            ids[name] = encoding["input_ids"]
            if any(encoding.get("token_type_ids", [])):
                type_ids[name] = encoding["token_type_ids"]
        cases.append({**case, "ids": ids, "type_ids": type_ids})
        if case.keys() == {"text"}:
            cases[-1]["offsets"] = {name: offsets_of(forms[name], case["text"]) for name in forms}
    write_lines(folder / "cases.jsonl", cases)

    summaries = []
    for name, tokenizer in forms.items():
        size = len(tokenizer)
        generated = [
            *range(size - 8, size + 2),  # Added tokens, then ids with no token.
            *random.Random(0).choices(range(size), k=20),
            *tokenizer.encode("the dog 's playing , is n't it ? a ' b ."),
            *tokenizer.encode("🙂 東", add_special_tokens=False)[:-1],  # Bytes that stop short.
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
                "words": ids_of_words(folder / name),
            }
        )
    write_lines(folder / "forms.jsonl", summaries)


def main() -> None:
    for folder in (WORDPIECE, UNIGRAM, BPE, PIPELINES):
        shutil.rmtree(folder, ignore_errors=True)
    write_wordpiece_forms()
    write_unigram_forms()
    write_fairseq_forms()
    write_roberta_forms()
    write_modernbert_form()
    write_pipeline_forms()
    record(WORDPIECE, WORDPIECE_TEXTS)
    record(UNIGRAM, UNIGRAM_TEXTS)
    record(BPE, BPE_TEXTS)
    record(PIPELINES, PIPELINE_TEXTS)


if __name__ == "__main__":
    main()
