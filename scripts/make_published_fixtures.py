"""Writes tests/fixtures/published: settings that a checkpoint may state, and what they result in.

Run it with the Python that scripts/round-trip installs, after make_family_fixtures.py.

    generation.jsonl   a generation_config.json, and the ids that Transformers writes with it for
                       each source of the batch of t5_gated
    sentences.jsonl    files to add to bert_gelu, and sentence-transformers' vectors and scores
    dense.safetensors  the weights of the Dense module in those
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
from make_bert_fixtures import FIXTURES
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from transformers import GenerationConfig, T5ForConditionalGeneration

FOLDER = FIXTURES / "published"
WIDTH = 39
DENSE_WIDTH = 7
TEXTS = ["the Dog", "a cat, and then a great many more words"]
COORDINATES = 8  # Of a vector, the first so many are recorded.

Settings = dict[str, Any]

PLAIN_GENERATION = {"decoder_start_token_id": 0, "eos_token_id": 1, "max_length": 13}


def generation_cases(written: list[list[int]]) -> list[Settings]:
    """Returns settings that bear on the tokens of `written`, the plain greedy texts."""
    longest = max(written, key=len)
    firsts = sorted({text[0] for text in written})
    return [
        {},
        {"max_new_tokens": 4},
        {"eos_token_id": [1, longest[2]]},
        {"eos_token_id": None},
        {"decoder_start_token_id": 9},
        {"min_length": 9, "sequence_bias": [[[1], 4.0]]},
        {"min_new_tokens": 5, "min_length": 9, "sequence_bias": [[[1], 4.0]]},
        {"sequence_bias": [[[7], 2.5], [longest[:2], -9.0], [[7, 7], -9.0]]},
        {"repetition_penalty": 1.8},
        {"encoder_repetition_penalty": 3.0},
        {"no_repeat_ngram_size": 2},
        {"encoder_no_repeat_ngram_size": 1},
        {"bad_words_ids": [[1], [firsts[0]], longest[1:3]]},
        {"forced_bos_token_id": 11, "forced_eos_token_id": 1, "begin_suppress_tokens": firsts},
        {"exponential_decay_length_penalty": [3, 1.6]},
        {"suppress_tokens": longest[:3]},
        {"begin_suppress_tokens": firsts},
        {"suppress_tokens": longest[:3], "renormalize_logits": True},
        {"sequence_bias": [[[1], 2.0]], "length_penalty": 2.0},
        {"sequence_bias": [[[1], 2.0]], "length_penalty": 2.0, "early_stopping": True},
        {"sequence_bias": [[[1], 2.0]], "length_penalty": 2.0, "early_stopping": "never"},
    ]


def record_generation() -> list[Settings]:
    model = T5ForConditionalGeneration.from_pretrained(FIXTURES / "t5_gated")
    batch = load_file(FIXTURES / "t5_gated" / "expected.safetensors")
    rows = zip(batch["input_ids"], batch["attention_mask"], strict=True)
    sources = [ids[mask.bool()].unsqueeze(0) for ids, mask in rows]

    def generate(settings: Settings) -> list[list[int]]:
        model.generation_config = GenerationConfig(**settings)
        return [model.generate(source)[0, 1:].tolist() for source in sources]

    cases = generation_cases(generate(PLAIN_GENERATION))
    every = [PLAIN_GENERATION | case | {"num_beams": beams} for case in cases for beams in (1, 3)]
    return [{"settings": settings, "written": generate(settings)} for settings in every]


def listing(*names: str) -> list[Settings]:
    return [
        {
            "idx": i,
            "name": str(i),
            "path": f"{i}_{name}" if i > 0 else "",
            "type": f"sentence_transformers.models.{name}",
        }
        for i, name in enumerate(("Transformer", "Pooling", *names))
    ]


def sentence_cases() -> list[Settings]:
    """Returns, for each model, its files by name."""
    mean = {"embedding_dimension": WIDTH, "pooling_mode": "mean"}
    prompts = {"query": "ask ", "document": "tell me "}
    return [
        {
            "modules.json": listing("Normalize"),
            "1_Pooling/config.json": {
                "word_embedding_dimension": WIDTH,
                "pooling_mode_cls_token": False,
                "pooling_mode_mean_tokens": True,
            },
            "sentence_bert_config.json": {"max_seq_length": 12, "do_lower_case": True},
            "tokenizer_config.json": {"do_lower_case": False},
        },
        {
            "modules.json": listing(),
            "1_Pooling/config.json": mean | {"include_prompt": False},
            "tokenizer_config.json": {"model_max_length": 20},
            "config_sentence_transformers.json": {"prompts": prompts},
        },
        {
            "modules.json": listing(),
            "1_Pooling/config.json": mean | {"pooling_mode": ["cls"], "include_prompt": False},
            "sentence_bert_config.json": {"query_length": 9},
            "config_sentence_transformers.json": {
                "prompts": prompts | {"sort": "sort "},
                "default_prompt_name": "sort",
                "similarity_fn_name": "dot",
            },
        },
        {
            "modules.json": listing("Dense", "Normalize"),
            "1_Pooling/config.json": mean,
            "2_Dense/config.json": {"in_features": WIDTH, "out_features": DENSE_WIDTH},
            "config_sentence_transformers.json": {
                "prompts": {"query": "ask "},
                "default_prompt_name": "query",
                "truncate_dim": 5,
            },
        },
    ]


def record_sentences(files: Settings, folder: Path) -> Settings:
    shutil.copytree(FIXTURES / "bert_gelu", folder, dirs_exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    if "2_Dense/config.json" in files:
        shutil.copy(FOLDER / "dense.safetensors", folder / "2_Dense" / "model.safetensors")
    model = SentenceTransformer(str(folder), device="cpu")
    queries = model.encode_query(TEXTS, convert_to_tensor=True)
    passages = model.encode_document(TEXTS, convert_to_tensor=True)
    plain = model.encode(TEXTS, convert_to_tensor=True) if model.default_prompt_name else passages
    results = {
        "queries": queries[:, :COORDINATES],
        "passages": passages[:, :COORDINATES],
        "plain": plain[:, :COORDINATES],
        "scores": model.similarity(queries, passages),
    }
    rounded = {name: value.double().round(decimals=6).tolist() for name, value in results.items()}
    return {"files": files, "texts": TEXTS, "width": queries.shape[1]} | rounded


def write_lines(name: str, records: list[Settings]) -> None:
    lines = (json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    (FOLDER / name).write_text("".join(lines))


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    torch.manual_seed(0)
    dense = torch.nn.Linear(WIDTH, DENSE_WIDTH).state_dict()
    save_file({f"linear.{n}": value for n, value in dense.items()}, FOLDER / "dense.safetensors")
    write_lines("generation.jsonl", record_generation())
    records = []
    for files in sentence_cases():
        with tempfile.TemporaryDirectory() as folder:
            records.append(record_sentences(files, Path(folder)))
    write_lines("sentences.jsonl", records)


if __name__ == "__main__":
    main()
