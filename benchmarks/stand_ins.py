"""Random weights in the shape of a checkpoint that cannot be downloaded."""

import os
from pathlib import Path

import torch
import transformers
from rows import BERT, FUNNEL, MOBILEBERT

# Transformers' defaults are these checkpoints' sizes, and both have BERT's uncased vocabulary.
CONFIGS = {MOBILEBERT: "MobileBertConfig", FUNNEL: "FunnelConfig"}


def locate(model: str) -> tuple[str, list[str]]:
    """Returns the name or folder to load, and any caveats."""
    try:
        transformers.AutoConfig.from_pretrained(model)
    except OSError:
        if model not in CONFIGS:
            raise
    else:
        return model, []

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "mezzo/stand-ins" / model
    if not (folder / "tokenizer_config.json").exists():
        torch.manual_seed(0)
        config = getattr(transformers, CONFIGS[model])()
        transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(BERT).save_pretrained(folder)
    return str(folder), [f"{model} could not be downloaded, so its shapes ran on random weights"]
