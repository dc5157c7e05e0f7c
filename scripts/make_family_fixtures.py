"""Writes tiny models of each family but BERT into tests/fixtures, and what Transformers computes.

Run it with the Python of scripts/env/python.yml, after the scripts that make the tokenizer
fixtures, and with the names of the fixtures to write, or none for all. Each sequence goes through
Transformers alone, since its MobileBERT and Funnel change with padding. Beside each model,
expected.safetensors holds one batch and the results for it, computed in fp64 and stored in fp32.
Which of these it has depends on the model's class:

    input_ids, attention_mask, token_type_ids   [sequences, length], int64
    labels                                      [sequences], int64
    target_ids, target_mask                     [sequences, length], int64
    last_hidden_state                           [real tokens, width]
    logits                                      [sequences or target tokens, classes]
    loss                                        [], see `run_alone`
    grad.<parameter>                            the gradient of that loss, if it has one
    beams_<n>                                   [sequences, MAX_NEW_TOKENS], padded with -1
"""

import json
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from make_bert_fixtures import FIXTURES, VOCABULARY, Tensors
from safetensors.torch import load_file, save_file
from torch.nn.utils.rnn import pad_sequence

CLASSES = 3
MAX_NEW_TOKENS = 12
BEAMS = (1, 2, 5)
FUNNEL_CLS_TYPE = 2
FUNNEL_VOCABULARY = ["<pad>", "<unk>", "<cls>", "<sep>", "<mask>", "<s>", "</s>", *VOCABULARY[5:]]

# No size is a multiple of another, or of a vector's width.
MOBILEBERT = {
    "vocab_size": len(VOCABULARY),
    "hidden_size": 19,
    "embedding_size": 7,
    "intra_bottleneck_size": 10,
    "intermediate_size": 17,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "num_feedforward_networks": 2,
    "max_position_embeddings": 64,
    "hidden_act": "gelu",
    "attention_probs_dropout_prob": 0.0,
    "num_labels": CLASSES,
}
FUNNEL = {
    "vocab_size": len(FUNNEL_VOCABULARY),
    "block_sizes": [1, 1, 1],
    "num_decoder_layers": 1,
    "d_model": 14,
    "n_head": 2,
    "d_head": 5,
    "d_inner": 17,
    "hidden_dropout": 0.0,
    "attention_dropout": 0.0,
    "num_labels": CLASSES,
}
T5 = {
    "vocab_size": 72,
    "d_model": 19,
    "d_kv": 5,
    "num_heads": 3,
    "d_ff": 23,
    "num_layers": 2,
    "relative_attention_num_buckets": 8,
    "relative_attention_max_distance": 20,
    "dropout_rate": 0.0,
    "decoder_start_token_id": 0,
}
DISTILBERT = {
    "vocab_size": len(VOCABULARY),
    "dim": 14,
    "n_heads": 2,
    "n_layers": 2,
    "hidden_dim": 17,
    "max_position_embeddings": 64,
    "dropout": 0.0,
    "attention_dropout": 0.0,
    "seq_classif_dropout": 0.0,
    "num_labels": CLASSES,
}

POST_NORM = {
    "hidden_size": 14,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "intermediate_size": 17,
    "max_position_embeddings": 66,
    "hidden_dropout_prob": 0.0,
    "attention_probs_dropout_prob": 0.0,
    "layer_norm_eps": 1e-5,
    "num_labels": CLASSES,
}
ROBERTA = POST_NORM | {"type_vocab_size": 1}
ELECTRA = POST_NORM | {"vocab_size": len(VOCABULARY), "embedding_size": 9}
MODERNBERT = {
    "hidden_size": 18,
    "num_attention_heads": 3,
    "num_hidden_layers": 3,
    "intermediate_size": 17,
    "max_position_embeddings": 64,
    "global_attn_every_n_layers": 2,
    "local_attention": 10,
    "global_rope_theta": 500.0,
    "local_rope_theta": 30.0,
    "classifier_pooling": "mean",
    "num_labels": CLASSES,
} | dict.fromkeys(f"{name}_token_id" for name in ("bos", "eos", "cls", "sep"))

# These families take a fixture of the tokenizers, and their vocabulary's size from it.
TOKENIZERS = {
    "t5": "unigram/t5",
    "mt5": "unigram/t5",
    "roberta": "bpe/roberta",
    "xlm-roberta": "unigram/xlm_roberta",
    "mpnet": "wordpiece/mpnet",
    "modernbert": "bpe/modernbert",
}
TOKENIZER_CLASSES = {
    "electra": "BertTokenizer",
    "mobilebert": "MobileBertTokenizer",
    "funnel": "FunnelTokenizer",
    "distilbert": "DistilBertTokenizer",
}

MIXED = (7, 1, 35, 16, 2, 12)
# With relative_shift, Transformers fails on anything shorter than 5.
NOT_SHORT = (7, 5, 35, 16, 6, 12)
# Seven, so that the labels are not balanced and the gradients of the biases do not cancel.
PAST_WINDOWS = (*MIXED, 64)
# Seven, so that the labels are not balanced and the gradients of the biases do not cancel.
PAST_WINDOWS = (*MIXED, 64)
# Seven, so that the labels are not balanced and the gradients of the biases do not cancel.
PAST_WINDOWS = (*MIXED, 64)
EVERY_LENGTH = tuple(range(1, 41))


@dataclass(frozen=True)
class Recipe:
    """A fixture's folder, its Transformers class, and what it changes in the family's settings."""

    name: str
    model_class: str
    lengths: tuple[int, ...] = MIXED
    config: dict[str, Any] = field(default_factory=dict)


RECIPES = [
    Recipe("mobilebert", "MobileBertForSequenceClassification"),
    Recipe(
        "mobilebert_relu",
        "MobileBertForSequenceClassification",
        config={
            "hidden_act": "relu",
            "num_feedforward_networks": 4,
            "classifier_activation": False,
        },
    ),
    Recipe(
        "mobilebert_layer_norm",
        "MobileBertForSequenceClassification",
        config={
            "normalization_type": "layer_norm",
            "layer_norm_eps": 0.01,
            "use_bottleneck_attention": True,
            "trigram_input": False,
        },
    ),
    Recipe(
        "mobilebert_no_bottleneck",
        "MobileBertForSequenceClassification",
        config={
            "use_bottleneck": False,
            "trigram_input": False,
            "hidden_size": 14,
            "embedding_size": 14,
            "num_feedforward_networks": 1,
        },
    ),
    Recipe(
        "mobilebert_unshared",
        "MobileBertForSequenceClassification",
        config={"key_query_shared_bottleneck": False, "hidden_size": 10},
    ),
    Recipe("funnel", "FunnelModel", NOT_SHORT, {"block_sizes": [1, 2, 1]}),
    Recipe("funnel_factorized", "FunnelModel", EVERY_LENGTH, {"attention_type": "factorized"}),
    Recipe(
        "funnel_repeats",
        "FunnelModel",
        NOT_SHORT,
        {"block_sizes": [2, 1], "block_repeats": [2, 2], "truncate_seq": False},
    ),
    Recipe("funnel_joint_cls", "FunnelModel", NOT_SHORT, {"separate_cls": False}),
    Recipe("funnel_base", "FunnelForSequenceClassification", NOT_SHORT, {"block_sizes": [1, 1, 2]}),
    Recipe(
        "funnel_pooled_keys",
        "FunnelForSequenceClassification",
        NOT_SHORT,
        {"pool_q_only": False, "pooling_type": "max"},
    ),
    Recipe("t5", "T5ForConditionalGeneration"),
    Recipe(
        "t5_gated",
        "T5ForConditionalGeneration",
        config={
            "feed_forward_proj": "gated-gelu",
            "tie_word_embeddings": False,
            "num_layers": 3,
            "num_decoder_layers": 2,
        },
    ),
    Recipe("mt5", "MT5ForConditionalGeneration", config={"tie_word_embeddings": False}),
    Recipe("t5_encoder", "T5EncoderModel", config={"feed_forward_proj": "gated-silu"}),
    Recipe("distilbert", "DistilBertForSequenceClassification"),
    Recipe("roberta", "RobertaForSequenceClassification"),
    Recipe("xlm_roberta", "XLMRobertaForSequenceClassification"),
    Recipe("mpnet", "MPNetForSequenceClassification"),
    Recipe("electra", "ElectraForSequenceClassification"),
    Recipe("modernbert", "ModernBertForSequenceClassification", PAST_WINDOWS),
    Recipe(
        "modernbert_biased",
        "ModernBertForSequenceClassification",
        PAST_WINDOWS,
        config={
            "layer_types": ["sliding_attention", "sliding_attention", "full_attention"],
            "classifier_pooling": "cls",
            "hidden_activation": "silu",
            "norm_bias": True,
            "attention_bias": True,
            "classifier_bias": True,
        },
    ),
]


def draw(name: str, shape: torch.Size) -> torch.Tensor:
    """Returns values that keep activations near 1. The usual zeros and ones would hide faults."""
    if len(shape) == 1:
        return 0.1 * torch.randn(shape) if name.endswith("bias") else 1 + 0.2 * torch.randn(shape)
    if name.endswith(("shared.weight", "_bias", "_bias.weight", "seg_embed")):
        return torch.randn(shape)
    fan_in = shape[0] if name.endswith("r_kernel") else shape[1]
    # T5 does not scale its scores, and nothing shrinks a sum of two terms under NoNorm.
    gain = (
        0.5 if name.endswith((".q.weight", "output.dense.weight", "bottleneck.dense.weight")) else 1
    )
    return gain * torch.randn(shape) / fan_in**0.5


def write_older_config(path: Path) -> None:
    """Says that the output layer is untied as Transformers 4 did, and as Flan-T5 is published."""
    config = json.loads(path.read_text()) | {"tie_word_embeddings": False}
    for key in ("scale_decoder_outputs", "dense_act_fn", "is_gated_act"):
        del config[key]
    path.write_text(json.dumps(config, indent=2) + "\n")


def write_model(recipe: Recipe, folder: Path) -> None:
    """Saves random weights under the names that Transformers gives them."""
    model_class = getattr(transformers, recipe.model_class)
    defaults: dict[str, dict[str, Any]] = {
        "mobilebert": MOBILEBERT,
        "funnel": FUNNEL,
        "t5": T5,
        "mt5": T5,
        "distilbert": DISTILBERT,
        "roberta": ROBERTA,
        "xlm-roberta": ROBERTA,
        "mpnet": POST_NORM,
        "electra": ELECTRA,
        "modernbert": MODERNBERT,
    }
    model_type = model_class.config_class.model_type
    settings = defaults[model_type] | recipe.config
    if "vocab_size" not in settings:
        tokenizer = transformers.AutoTokenizer.from_pretrained(FIXTURES / TOKENIZERS[model_type])
        settings |= {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    model = model_class(model_class.config_class(**settings))
    model.config.architectures = [recipe.model_class]
    model.config.save_pretrained(folder)

    weights = {name: draw(name, value.shape) for name, value in model.named_parameters()}
    if recipe.config.get("tie_word_embeddings") is False:
        weights["lm_head.weight"] = 2 * draw("lm_head.weight", weights["shared.weight"].shape)
        weights["lm_head.weight"][model.config.eos_token_id] *= 2  # So that some texts end early.
    if recipe.model_class == "T5EncoderModel":
        weights["classifier.weight"] = draw("weight", torch.Size([CLASSES, model.config.d_model]))
        weights["classifier.bias"] = draw("bias", torch.Size([CLASSES]))
        model.config.num_labels = CLASSES
        model.config.save_pretrained(folder)
    if recipe.name == "t5_gated":
        write_older_config(folder / "config.json")
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})


def write_tokenizer(model_type: str, folder: Path) -> None:
    """Adds a tokenizer that fits the model, for the tests of the command."""
    if model_type in TOKENIZERS:
        shutil.copytree(FIXTURES / TOKENIZERS[model_type], folder, dirs_exist_ok=True)
        return
    funnel = model_type == "funnel"
    settings = {"tokenizer_class": TOKENIZER_CLASSES[model_type]}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2) + "\n")
    (folder / "vocab.txt").write_text("\n".join(FUNNEL_VOCABULARY if funnel else VOCABULARY) + "\n")


def draw_sequence(length: int, config: transformers.PreTrainedConfig) -> Tensors:
    """Returns one sequence: a pair of texts, a label and a target."""
    types = (2 * torch.arange(length) >= length).long()
    if config.model_type == "funnel":
        types[0] = FUNNEL_CLS_TYPE
    if getattr(config, "type_vocab_size", None) == 1:
        types.zero_()
    target = torch.randint(2, config.vocab_size, (length * 7 % 23 + 1,))
    target[-1] = 1
    ids = torch.randint(1, config.vocab_size, (length,))
    if config.model_type in {"roberta", "xlm-roberta", "mpnet"} and length == max(MIXED):
        ids[3] = config.pad_token_id  # It takes no position of its own.
    return {
        "input_ids": ids,
        "attention_mask": torch.ones(length, dtype=torch.long),
        "token_type_ids": types,
        "labels": torch.randint(CLASSES, (1,)),
        "target_ids": target,
        "target_mask": torch.ones_like(target),
    }


def run_alone(model: transformers.PreTrainedModel, sequence: Tensors) -> Tensors:
    """Returns one sequence's results, with a loss for each label or, without a head, token."""
    one = {name: value.unsqueeze(0) for name, value in sequence.items()}
    if model.can_generate():
        logits = model(one["input_ids"], labels=one["target_ids"]).logits[0]
        losses = torch.nn.functional.cross_entropy(logits, sequence["target_ids"], reduction="none")
        return {"logits": logits, "loss": losses}

    inputs = {"input_ids": one["input_ids"], "token_type_ids": one["token_type_ids"]}
    if model.config.model_type == "t5":
        states = model(one["input_ids"]).last_hidden_state[0]
        results = {"last_hidden_state": states, "logits": model.classifier(states.mean(0, True))}
    elif hasattr(model, "classifier"):
        output = model(**inputs, output_hidden_states=True)
        results = {"logits": output.logits}
        if model.config.model_type != "funnel":
            results["last_hidden_state"] = output.hidden_states[-1][0]
    else:
        states = model(**inputs).last_hidden_state[0]
        return {"last_hidden_state": states, "loss": states.sin().sum(1)}
    results["loss"] = torch.nn.functional.cross_entropy(
        results["logits"], sequence["labels"], reduction="none"
    )
    return results


def generate(model: transformers.PreTrainedModel, sequence: Tensors, beams: int) -> torch.Tensor:
    """Returns the tokens written after the start token."""
    written = model.generate(
        sequence["input_ids"].unsqueeze(0), max_new_tokens=MAX_NEW_TOKENS, num_beams=beams
    )[0, 1:]
    return torch.nn.functional.pad(written, (0, MAX_NEW_TOKENS - len(written)), value=-1)


def write_fixture(recipe: Recipe, folder: Path) -> None:
    """Saves the model first and loads it again, so that the results are those of its files."""
    write_model(recipe, folder)
    model = getattr(transformers, recipe.model_class).from_pretrained(folder)
    write_tokenizer(model.config.model_type, folder)
    if recipe.model_class == "T5EncoderModel":
        stored = load_file(folder / "model.safetensors")
        model.classifier = torch.nn.Linear(model.config.d_model, CLASSES)
        model.classifier.load_state_dict({n: stored[f"classifier.{n}"] for n in ("weight", "bias")})
    model.double()

    sequences = [draw_sequence(length, model.config) for length in recipe.lengths]
    runs = [run_alone(model, sequence) for sequence in sequences]
    results = {name: torch.cat([run[name] for run in runs]) for name in runs[0]}
    results["loss"] = results["loss"].mean()
    results["loss"].backward()
    results |= {f"grad.{n}": p.grad for n, p in model.named_parameters() if p.grad is not None}
    expected = {name: value.detach().float().contiguous() for name, value in results.items()}

    for name in sequences[0]:
        if model.can_generate() or not name.startswith("target"):
            expected[name] = pad_sequence([s[name] for s in sequences], batch_first=True)
    expected["labels"] = expected["labels"].squeeze(1)
    for beams in BEAMS if model.can_generate() else ():
        expected[f"beams_{beams}"] = torch.stack([generate(model, s, beams) for s in sequences])
    save_file(expected, folder / "expected.safetensors")


if __name__ == "__main__":
    for seed, each in enumerate(RECIPES):
        if len(sys.argv) == 1 or each.name in sys.argv:
            torch.manual_seed(seed)
            write_fixture(each, FIXTURES / each.name)
