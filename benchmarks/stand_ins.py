"""Random weights in the shape of a checkpoint."""

import os
from pathlib import Path

import torch
import transformers
from rows import BERT, FUNNEL, MOBILEBERT

# Transformers' defaults are these checkpoints' sizes, and both have BERT's uncased vocabulary.
CONFIGS = {MOBILEBERT: "MobileBertConfig", FUNNEL: "FunnelConfig"}


def stand_in(model: str, task: str, shapes: str | None) -> str:
    """Returns a folder that has the task's head too, so that both sides start from equal weights.

    `shapes` is a folder with a config and a tokenizer under the name of each other checkpoint.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "mezzo/stand-ins" / model / task
    if not (folder / "tokenizer_config.json").exists():
        source = str(Path(shapes or "", BERT if model in CONFIGS else model))
        if model in CONFIGS:
            config = getattr(transformers, CONFIGS[model])()
        else:
            config = transformers.AutoConfig.from_pretrained(source)
        if config.is_encoder_decoder:
            head = transformers.AutoModelForSeq2SeqLM
        elif task == "mlm":
            head = transformers.AutoModelForMaskedLM
        else:
            head = transformers.AutoModelForSequenceClassification
        torch.manual_seed(0)
        head.from_config(config).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(source).save_pretrained(folder)
    return str(folder)


def locate(model: str, task: str, shapes: str | None, *, random: bool) -> tuple[str, list[str]]:
    """Returns the name or folder to load, and any caveats."""
    if shapes or random:
        return stand_in(model, task, shapes), [f"{model}'s shapes ran on random weights"]
    try:
        transformers.AutoConfig.from_pretrained(model)
    except OSError:
        if model not in CONFIGS:
            raise
        caveat = f"{model} could not be downloaded, so its shapes ran on random weights"
        return stand_in(model, task, None), [caveat]
    return model, []
