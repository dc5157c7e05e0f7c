"""Makes a T5 and a MobileBERT whose activations lie far outside fp16's range, with data to learn.

Each has two layers of a published model's widths, and random weights that are then rescaled by a
power of two so that the function stays the same. Its folder's flags.json trains it.
"""

import json
import random
import shutil
import string
import sys
from pathlib import Path

import safetensors.torch
import torch
import transformers

from gpu_check.runner import ROOT

HEAT = 2.0**24
RECORDS = 800


def save(model: transformers.PreTrainedModel, powers: dict[str, int], folder: Path) -> None:
    """Multiplies each weight whose name has one of the endings by that power of HEAT."""
    weights = {name: value.clone() for name, value in model.state_dict().items()}
    for ending, power in powers.items():
        names = [name for name in weights if name.endswith(ending)]
        assert names, ending
        for name in names:
            weights[name] *= HEAT**power
    model.config.save_pretrained(folder)
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})


def add_job(folder: Path, tokenizer: str, records: list[dict[str, object]], *flags: str) -> None:
    for name in ("tokenizer_config.json", "spiece.model", "vocab.txt"):
        if (file := ROOT / "tests/fixtures" / tokenizer / name).exists():
            shutil.copyfile(file, folder / name)
    data = folder / "train.jsonl"
    data.write_text("".join(json.dumps(record) + "\n" for record in records))
    files = ["--model_name_or_path", str(folder), "--train_file", str(data)]
    (folder / "flags.json").write_text(json.dumps([*flags, *files]))


def make_t5(folder: Path) -> None:
    """Flan-T5-small's widths. Its norms undo a huge residual stream."""
    # LibTorch's attention kernels would draw other dropout masks than the fp32 run.
    config = transformers.MT5Config(vocab_size=72, num_layers=2, dropout_rate=0.0)
    model = transformers.MT5ForConditionalGeneration(config)
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight) * 0.02)
    hot = ["shared.weight", "embed_tokens.weight", ".v.weight", "wi_1.weight"]
    save(model, dict.fromkeys(hot, 1), folder)
    words = ["the", "dog", "is", "a"]
    texts = [" ".join(random.choices(words, k=random.randint(2, 9))) for _ in range(RECORDS)]
    records: list[dict[str, object]] = [{"source": text, "target": text} for text in texts]
    add_job(folder, "mt5", records, "--task", "seq2seq", "--learning_rate", "3e-5")


def make_mobilebert(folder: Path) -> None:
    """Nothing normalizes its huge trunk, so the weights that read it and the rate are tiny."""
    tags = ["O", "B-X", "B-Y"]
    config = transformers.MobileBertConfig(
        vocab_size=61,
        num_hidden_layers=2,
        initializer_range=0.05,
        attention_probs_dropout_prob=0.0,
        id2label=dict(enumerate(tags)),
    )
    trunk = ["embeddings.LayerNorm.weight", "bottleneck.dense.weight"]
    readers = ["bottleneck.input.dense.weight", "bottleneck.attention.dense.weight"]
    readers += ["value.weight", "classifier.weight"]
    powers = dict.fromkeys(trunk, 1) | dict.fromkeys(readers, -1)
    save(transformers.MobileBertForTokenClassification(config), powers, folder)
    records: list[dict[str, object]] = []
    for _ in range(RECORDS):
        words = random.choices(string.ascii_lowercase, k=random.randint(3, 70))
        # Wrong one time in six, which keeps the loss away from zero.
        labels = [tags[(ord(word) + (random.randrange(6) == 0)) % len(tags)] for word in words]
        records.append({"tokens": words, "ner_tags": labels})
    add_job(folder, "mobilebert", records, "--task", "ner", "--learning_rate", str(1e-3 / HEAT))


if __name__ == "__main__":
    random.seed(0)
    torch.manual_seed(0)
    make_t5(Path(sys.argv[1], "T5"))
    make_mobilebert(Path(sys.argv[1], "MobileBERT"))
