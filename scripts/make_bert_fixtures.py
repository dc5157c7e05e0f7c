"""Writes tests/fixtures/bert_*: small BERT classifiers, and what Transformers computes from them.

Run it with the Python of scripts/env/python.yml. Beside each model, expected.safetensors holds one
batch and the results for it, computed in fp64 and stored in fp32:

    input_ids, attention_mask, token_type_ids   [sequences, length], int64
    labels                                      [sequences], int64
    last_hidden_state                           [real tokens, width]
    logits                                      [sequences, classes]
    loss                                        [], the mean over the sequences
    grad.<parameter>                            the gradient of that loss
    curve                                       [STEPS], the loss before each update
"""

import json
import string
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    get_linear_schedule_with_warmup,
)

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures"

SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
VOCABULARY = [
    *SPECIAL_TOKENS,
    *".,!?",
    *string.ascii_lowercase,
    *(f"##{letter}" for letter in string.ascii_lowercase),
]
PAD_ID = VOCABULARY.index("[PAD]")

STEPS = 20
WARMUP_STEPS = 3
LEARNING_RATE = 1e-3
WEIGHT_DECAY = 0.1
MAX_GRAD_NORM = 1.0

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Fixture:
    """A model's settings and the lengths of its batch, none of them a round size."""

    name: str
    seed: int
    lengths: list[int]
    config: dict[str, Any]


RECIPES = [
    Fixture(
        name="bert_gelu",
        seed=1,
        lengths=[7, 1, 71, 16, 2, 33],
        config={
            "hidden_size": 39,
            "num_attention_heads": 3,
            "intermediate_size": 53,
            "num_hidden_layers": 2,
            "max_position_embeddings": 80,
            "num_labels": 3,
        },
    ),
    Fixture(
        name="bert_relu",
        seed=2,
        lengths=[66, 3, 18, 1, 45, 8, 13],
        config={
            "hidden_size": 25,
            "num_attention_heads": 5,
            "intermediate_size": 37,
            "num_hidden_layers": 3,
            "max_position_embeddings": 67,
            "num_labels": 5,
            "hidden_act": "relu",
        },
    ),
]


def make_model(settings: dict[str, Any]) -> BertForSequenceClassification:
    """Randomises every parameter: BERT's own zero biases and flat attention would hide faults."""
    config = BertConfig.from_dict(
        {
            "vocab_size": len(VOCABULARY),
            "pad_token_id": PAD_ID,
            "hidden_dropout_prob": 0.0,
            "attention_probs_dropout_prob": 0.0,
            **settings,
        }
    )
    model = BertForSequenceClassification(config)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.1)
        elif "LayerNorm" in name:
            torch.nn.init.normal_(parameter, mean=1.0, std=0.2)
        else:
            gain = 1.25 if name.endswith(("query.weight", "key.weight")) else 1.0
            torch.nn.init.normal_(parameter, std=gain * parameter.shape[1] ** -0.5)
    return model


def make_batch(fixture: Fixture) -> Tensors:
    """Draws pairs of texts, padded on the right."""
    lengths = torch.tensor(fixture.lengths).unsqueeze(1)
    positions = torch.arange(max(fixture.lengths))
    mask = (positions < lengths).long()
    input_ids = torch.randint(PAD_ID + 1, len(VOCABULARY), mask.shape) * mask
    # A real token with the pad id is attended to, yet its embedding row gets no gradient.
    input_ids[0, 3] = PAD_ID
    return {
        "input_ids": input_ids,
        "attention_mask": mask,
        "token_type_ids": (2 * positions >= lengths).long() * mask,
        "labels": torch.randperm(len(fixture.lengths)) % fixture.config["num_labels"],
    }


def outputs_and_gradients(model: torch.nn.Module, batch: Tensors) -> Tensors:
    """Runs one forward and backward pass."""
    output = model(**batch, output_hidden_states=True)
    names, parameters = zip(*model.named_parameters(), strict=True)
    gradients = torch.autograd.grad(output.loss, parameters)
    return {
        "last_hidden_state": output.hidden_states[-1][batch["attention_mask"].bool()],
        "logits": output.logits,
        "loss": output.loss,
        **{f"grad.{name}": gradient for name, gradient in zip(names, gradients, strict=True)},
    }


def loss_curve(model: torch.nn.Module, batch: Tensors) -> torch.Tensor:
    """Trains as Transformers' Trainer does, which decays neither biases nor norms."""
    decayed: list[torch.Tensor] = []
    exempt: list[torch.Tensor] = []
    for name, parameter in model.named_parameters():
        (exempt if "bias" in name or "LayerNorm" in name else decayed).append(parameter)
    optimizer = torch.optim.AdamW(
        [{"params": decayed}, {"params": exempt, "weight_decay": 0.0}],
        lr=LEARNING_RATE,
        weight_decay=WEIGHT_DECAY,
    )
    schedule = get_linear_schedule_with_warmup(optimizer, WARMUP_STEPS, STEPS)
    losses = []
    for _ in range(STEPS):
        loss = model(**batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), MAX_GRAD_NORM)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        losses.append(loss)
    return torch.stack(losses)


def write_tokenizer(folder: Path, max_length: int) -> None:
    """Writes a WordPiece vocabulary that spells every word letter by letter."""
    settings = {
        "do_lower_case": True,
        "model_max_length": max_length,
        "tokenizer_class": "BertTokenizer",
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2) + "\n")
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")


def write_fixture(fixture: Fixture) -> None:
    """Saves the fp32 model first, so that the fp64 results start from exactly its weights."""
    torch.manual_seed(fixture.seed)
    folder = FIXTURES / fixture.name
    model = make_model(fixture.config)
    model.save_pretrained(folder)
    write_tokenizer(folder, model.config.max_position_embeddings)

    batch = make_batch(fixture)
    model.double()
    results = outputs_and_gradients(model, batch)
    results["curve"] = loss_curve(model, batch)
    expected = {name: value.detach().float().contiguous() for name, value in results.items()}
    save_file(batch | expected, folder / "expected.safetensors")


if __name__ == "__main__":
    for recipe in RECIPES:
        write_fixture(recipe)
