"""Runs one model folder in Mezzo and in Transformers, both in fp32, for precision.py.

Transformers gets each record alone, since its MobileBERT and Funnel change with padding.
"""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file

# Both sum in fp32, in different orders.
MAX_LOSS_GAP = 1e-4

Record = dict[str, Any]


@dataclass(frozen=True)
class Answer:
    """What Transformers makes of one record."""

    prediction: object
    losses: torch.Tensor  # One a label.


Predictor = Callable[[Record], Answer]


def load(model_class: type, folder: Path) -> torch.nn.Module:
    """Fails if Transformers would start any weight afresh."""
    model, loading = model_class.from_pretrained(  # type: ignore[attr-defined]
        folder, dtype=torch.float32, output_loading_info=True
    )
    if loading["missing_keys"] or loading["mismatched_keys"]:
        raise SystemExit(f"Transformers does not load all of {folder}: {loading}")
    return model


def cross_entropy(logits: torch.Tensor, labels: list[int]) -> torch.Tensor:
    return torch.nn.functional.cross_entropy(logits, torch.tensor(labels), reduction="none")


def writer(folder: Path, settings: Record) -> Predictor:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = load(transformers.AutoModelForSeq2SeqLM, folder)
    model.generation_config = transformers.GenerationConfig.from_model_config(model.config)

    def answer(record: Record) -> Answer:
        text = settings.get("source_prefix", "") + record["source"]
        source = tokenizer([text], truncation=True, max_length=settings["max_source_length"])
        limit = settings["max_target_length"]
        target = tokenizer([record["target"]], truncation=True, max_length=limit).input_ids
        ids = torch.tensor(source.input_ids)
        logits = model(ids, labels=torch.tensor(target)).logits[0]
        written = model.generate(ids, max_length=limit, num_beams=settings["num_beams"])[0]
        text = tokenizer.decode(written, skip_special_tokens=True)
        return Answer(text.strip(), cross_entropy(logits, target[0]))

    return answer


def classifier(folder: Path, settings: Record) -> Predictor:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    is_t5 = transformers.AutoConfig.from_pretrained(folder).model_type in {"t5", "mt5"}
    auto = "AutoModelForTextEncoding" if is_t5 else "AutoModelForSequenceClassification"
    model = load(getattr(transformers, auto), folder)
    head = load_file(folder / "model.safetensors") if is_t5 else {}

    def answer(record: Record) -> Answer:
        inputs = tokenizer(
            [record["text"]],
            [record["text_pair"]] if "text_pair" in record else None,
            truncation=True,
            max_length=settings["max_seq_length"],
            return_token_type_ids=not is_t5,
            return_tensors="pt",
        )
        if is_t5:
            mean = model(**inputs).last_hidden_state.mean(1)
            logits = mean @ head["classifier.weight"].T + head["classifier.bias"]
        else:
            logits = model(**inputs).logits
        label = model.config.id2label[logits.argmax().item()]
        return Answer(label, cross_entropy(logits, [model.config.label2id[record["label"]]]))

    return answer


def tagger(folder: Path, _settings: Record) -> Predictor:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = load(transformers.AutoModelForTokenClassification, folder)
    typed = model.config.model_type not in {"t5", "mt5"}

    def answer(record: Record) -> Answer:
        inputs = tokenizer(
            [record["tokens"]],
            is_split_into_words=True,
            return_token_type_ids=typed,
            return_tensors="pt",
        )
        first_pieces = [inputs.word_ids().index(word) for word in range(len(record["tokens"]))]
        logits = model(**inputs).logits[0, first_pieces]
        tags = [model.config.id2label[tag] for tag in logits.argmax(1).tolist()]
        labels = [model.config.label2id[tag] for tag in record["ner_tags"]]
        return Answer(tags, cross_entropy(logits, labels))

    return answer


# By task: how to run Transformers, and the field of Mezzo's predictions to compare.
TASKS = {
    "seq2seq": (writer, "text"),
    "classification": (classifier, "label"),
    "ner": (tagger, "tags"),
}


def report_agreement(
    name: str, mezzo: Path, folder: Path, records: list[Record], work: Path
) -> bool:
    """Returns whether the loss and every prediction agree, with the fp16 run's settings."""
    settings = json.loads((work / "fp16" / "mezzo.json").read_text())
    make_predictor, field = TASKS[settings["task"]]
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with torch.inference_mode():
        answers = list(map(make_predictor(folder, settings), records))
    loss = torch.cat([answer.losses for answer in answers]).mean().item()

    file = work / "records.jsonl"
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    flags = ["--task", settings["task"], "--model_name_or_path", str(folder), "--fp32"]
    if settings["task"] == "seq2seq":
        flags += ["--source_lang", "source", "--target_lang", "target"]
        for key in ("source_prefix", "max_source_length", "max_target_length", "num_beams"):
            flags += [f"--{key}", str(settings.get(key, ""))]
    scores = json.loads(
        subprocess.check_output([mezzo, "evaluate", "--validation_file", file, *flags])
    )
    lines = subprocess.check_output([mezzo, "predict", "--test_file", file, *flags]).splitlines()

    same = 0
    for answer, line in zip(answers, lines, strict=True):
        prediction = json.loads(line)[field]
        same += prediction == answer.prediction
        if prediction != answer.prediction:
            print(f"Mezzo:        {prediction}\nTransformers: {answer.prediction}")
    gap = abs(scores["eval_loss"] / loss - 1)
    print(
        f"{name}: loss {scores['eval_loss']:.6f} in Mezzo and {loss:.6f} in Transformers "
        f"({gap:.0e} apart); {same} of {len(records)} predictions are the same."
    )
    return bool(gap <= MAX_LOSS_GAP and same == len(records))
