"""Small models of Transformers' architectures, whose attention values lie far past fp16's range.

The weights that make the values are multiplied by a power of two, and those that read them are
divided by it. So each computes what its tame twin does. None has dropout.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers

HEAT = 2.0**24
VOCABULARY = 64
LENGTH = 16
SIZES = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
ENCODER = SIZES | {"intermediate_size": 128}
BART = {"d_model": 64} | {
    f"{part}_{name}": size
    for part in ("encoder", "decoder")
    for name, size in {"layers": 2, "attention_heads": 4, "ffn_dim": 128}.items()
}


@dataclass(frozen=True)
class Architecture:
    head: str
    values: str  # Patterns for the ends of parameters' names.
    readers: str
    settings: dict[str, Any] = field(default_factory=lambda: ENCODER)
    # For a weight that also makes queries and keys: its outputs are [groups, 3, rest].
    groups: int | None = None


def encoder(values: str, readers: str, **settings: object) -> Architecture:
    return Architecture("MaskedLM", values, readers, ENCODER | settings)


ARCHITECTURES = {
    "bert": encoder(r"value\.\w+", "attention.output.dense.weight"),
    "t5": Architecture(
        "Seq2SeqLM",
        r"\.v\.weight",
        r"\.o\.weight",
        {"d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 2, "decoder_start_token_id": 0},
    ),
    # Mezzo has no family for the rest.
    "albert": encoder(r"value\.\w+", "attention.dense.weight", embedding_size=32),
    "deberta-v2": encoder(
        r"value_proj\.\w+",
        "attention.output.dense.weight",
        relative_attention=True,
        pos_att_type=["c2p", "p2c"],
    ),
    "longformer": encoder(r"value\.\w+", "attention.output.dense.weight", attention_window=8),
    "bart": Architecture("Seq2SeqLM", r"v_proj\.\w+", "out_proj.weight", BART),
    "llama": Architecture(
        "CausalLM", "v_proj.weight", "o_proj.weight", ENCODER | {"num_key_value_heads": 2}
    ),
    "gpt2": Architecture("CausalLM", r"c_attn\.\w+", "attn.c_proj.weight", SIZES, groups=1),
    "bloom": Architecture(
        "CausalLM", r"query_key_value\.\w+", "attention.dense.weight", SIZES, groups=4
    ),
    "xlnet": Architecture(
        "CausalLM",
        r"rel_attn\.v",
        r"rel_attn\.o",
        {"d_model": 64, "n_layer": 2, "n_head": 4, "d_inner": 128},
    ),
}


def tame_model(name: str) -> torch.nn.Module:
    architecture = ARCHITECTURES[name]
    config = transformers.AutoConfig.for_model(name, vocab_size=VOCABULARY, **architecture.settings)
    for key, value in config.to_dict().items():
        if "drop" in key and isinstance(value, float):
            setattr(config, key, 0.0)
    torch.manual_seed(0)
    return getattr(transformers, f"AutoModelFor{architecture.head}").from_config(config)


def hot_model(name: str) -> torch.nn.Module:
    """Its readers are frozen: one step of Adam would be far larger than they are."""
    model, architecture = tame_model(name), ARCHITECTURES[name]
    for path, parameter in model.named_parameters():
        if re.search(f"{architecture.readers}$", path):
            parameter.requires_grad_(False).div_(HEAT)
        elif re.search(f"{architecture.values}$", path):
            values = parameter.data
            if architecture.groups:
                axis = 0 if len(values) == 3 * SIZES["hidden_size"] else 1
                values = values.unflatten(axis, (architecture.groups, 3, -1)).select(axis + 1, 2)
            values.mul_(HEAT)
    return model


def counting_batch(sequences: int) -> dict[str, torch.Tensor]:
    """Runs of consecutive ids, padded to several lengths, each its own target."""
    generator = torch.Generator().manual_seed(0)
    ids = torch.randint(4, VOCABULARY - LENGTH, (sequences, 1), generator=generator)
    ids = ids + torch.arange(LENGTH)
    lengths = torch.randint(LENGTH // 2, LENGTH + 1, (sequences, 1), generator=generator)
    real = torch.arange(LENGTH) < lengths
    return {"input_ids": ids, "attention_mask": real.long(), "labels": ids.where(real, -100)}
