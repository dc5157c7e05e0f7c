"""Writes tests/fixtures/optimizers: what Transformers' Trainer does to weights.

Run it with the Python of scripts/env/python.yml.

    adafactor.json   `parameters`, each with its shape, first values and a gradient a step (null
                     where it has none), and `runs`. A run multiplies each step's gradients by one
                     of its `sizes`, in fp32, and ends at `weights`, computed in fp64.
    decay.json       for each family, whether Trainer decays each parameter
"""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import Trainer, TrainingArguments

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "optimizers"

STEPS = 6
LEARNING_RATE = 0.05
SHAPES = {"gate": [], "bias": [11], "table": [6, 11], "r_w_bias": [2, 3], "r_kernel": [3, 2, 3]}
UNUSED_ROW = 2

# Name, the gradients' size at each step, weight decay, largest norm.
RUNS = [
    ("tame", [1.0] * STEPS, 0.0, 0.0),
    ("decayed and clipped", [1, 0.01, 1, 0.02, 3, 1], 0.3, 2.0),
    ("huge", [1e25] * STEPS, 0.0, 0.0),
    ("huge and clipped", [1e25, 1, 1e25, 0.01, 1e25, 1], 0.0, 1.0),
    ("tiny", [1e-12] * STEPS, 0.0, 0.0),
    ("near epsilon", [1e-15] * STEPS, 0.0, 0.0),
    ("erratic", [0, 1e-12, 0, 1, 1e25, 1], 0.0, 0.0),
]


def decayed_names(model: torch.nn.Module) -> list[str]:
    """Trainer's rule reads nothing of the trainer itself."""
    return list(Trainer.get_decay_parameter_names(Trainer.__new__(Trainer), model))


def make_parameter(name: str, shape: list[int]) -> dict[str, Any]:
    """Small multiples of a power of two, which JSON and fp32 hold exactly."""
    gradients = torch.randint(-9, 10, [STEPS, *shape]).float()
    if name == "table":
        gradients[:, UNUSED_ROW] = 0
        gradients[:3, 4] = 0
        gradients[:2, :, 7] = 0
    steps = [gradient.flatten().int().tolist() for gradient in gradients]
    return {
        "name": name,
        "shape": shape,
        "values": (torch.randint(-8, 9, shape) / 8).flatten().tolist(),
        "gradients": [None if name == "bias" and i == 1 else g for i, g in enumerate(steps)],
    }


def final_weights(
    parameters: list[dict[str, Any]], sizes: list[float], weight_decay: float, max_norm: float
) -> dict[str, list[float]]:
    model = torch.nn.Module()
    for item in parameters:
        values = torch.tensor(item["values"], dtype=torch.float64).reshape(item["shape"])
        model.register_parameter(item["name"], torch.nn.Parameter(values))
    weights = dict(model.named_parameters())
    decayed = decayed_names(model)
    groups = [
        {"params": [weight], "weight_decay": weight_decay if name in decayed else 0.0}
        for name, weight in weights.items()
    ]
    # Making a TrainingArguments needs Accelerate. The class itself holds the defaults.
    arguments = TrainingArguments.__new__(TrainingArguments)
    arguments.optim, arguments.learning_rate = "adafactor", LEARNING_RATE
    adafactor, options = Trainer.get_optimizer_cls_and_kwargs(arguments)
    optimizer = adafactor(groups, **options)

    for step, size in enumerate(sizes):
        optimizer.zero_grad()
        for item in parameters:
            if (gradient := item["gradients"][step]) is not None:
                scaled = torch.tensor(gradient, dtype=torch.float32) * size
                weights[item["name"]].grad = scaled.double().reshape(item["shape"])
        if max_norm > 0:
            torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm)
        optimizer.step()
    return {name: [round(x, 9) for x in w.flatten().tolist()] for name, w in weights.items()}


def adafactor_fixture() -> dict[str, Any]:
    torch.manual_seed(0)
    parameters = [make_parameter(name, shape) for name, shape in SHAPES.items()]
    runs = [
        {
            "name": name,
            "sizes": sizes,
            "weight_decay": weight_decay,
            "max_grad_norm": max_norm,
            "weights": final_weights(parameters, sizes, weight_decay, max_norm),
        }
        for name, sizes, weight_decay, max_norm in RUNS
    ]
    return {"lr": LEARNING_RATE, "parameters": parameters, "runs": runs}


def decay_fixture() -> dict[str, dict[str, bool]]:
    settings: dict[str, dict[str, Any]] = {
        "bert": {"num_hidden_layers": 1},
        "mobilebert": {"num_hidden_layers": 1, "num_feedforward_networks": 2},
        "funnel": {"block_sizes": [1], "num_decoder_layers": 1},
        "t5": {"num_layers": 1, "feed_forward_proj": "gated-gelu"},
    }
    families = {}
    for family, options in settings.items():
        config = transformers.AutoConfig.for_model(family, **options)
        with torch.device("meta"):
            model = transformers.AutoModelForPreTraining.from_config(config)
        decayed = decayed_names(model)
        families[family] = {name: name in decayed for name, _ in model.named_parameters()}
    return families


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    compact = json.dumps(adafactor_fixture(), separators=(",", ":"))
    (FOLDER / "adafactor.json").write_text(compact + "\n")
    (FOLDER / "decay.json").write_text(json.dumps(decay_fixture(), indent=1) + "\n")
