"""Gathers all that scripts/gpu-check needs on a machine without a network, in under 48 MiB."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import safetensors.torch
from rows import BERT, FLAN_T5
from transformers.utils import cached_file

from gpu_check import prepared

LARGEST_MIB = 48
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# The whole of it takes 43 MiB in fp16.
KEPT_LAYERS = 4
KEPT_PIECES = 10_000
LINKED = [
    "benchmark",
    "crypto",
    "curl",
    "gmock",
    "gtest",
    "hwy",
    "pcre2-8",
    "sentencepiece.",
    "utf8proc",
    "yaml-cpp",
    "z.",
    "zip",
    "zstd",
]


def needed_libraries(folder: Path) -> list[Path]:
    """Those that Mezzo links, those that they load, and every name of each."""
    linked = [path for name in LINKED for path in folder.glob(f"lib{name}*") if ".so" in path.name]
    listing = subprocess.run(["ldd", *linked], capture_output=True, text=True, check=True).stdout
    needed = {Path(path).resolve() for path in [*linked, *re.findall(r"=> (/\S+)", listing)]}
    return [path for path in sorted(folder.glob("*.so*")) if path.resolve() in needed]


def pack_libraries(environment: Path, archive: Path) -> None:
    folders = [
        environment / name for name in ("include", "lib/cmake", "share/cmake", "share/eigen3")
    ]
    with tarfile.open(archive, "w:xz") as tar, tempfile.TemporaryDirectory() as scratch:
        for path in folders:
            tar.add(path, path.relative_to(environment))
        for path in needed_libraries(environment / "lib"):
            packed = path if path.is_symlink() else Path(scratch, path.name)
            if packed != path:
                strip = environment / "bin/strip"
                subprocess.run([strip, "--strip-debug", "-o", packed, path], check=True)
            tar.add(packed, path.relative_to(environment))


def cut_down_checkpoint(folder: Path) -> None:
    """Keeps the first layers, the commonest pieces, and the letters that spell any other word."""
    pieces = Path(cached_file(MINILM, "vocab.txt")).read_text(encoding="utf-8").split("\n")[:-1]
    kept = [i for i, piece in enumerate(pieces) if i < KEPT_PIECES or re.fullmatch("##.", piece)]
    weights = {}
    for name, value in safetensors.torch.load_file(
        cached_file(MINILM, "model.safetensors")
    ).items():
        layer = re.search(r"layer\.(\d+)", name)
        if value.is_floating_point() and (not layer or int(layer[1]) < KEPT_LAYERS):
            weights[name] = (value[kept] if "word_embeddings" in name else value).half()

    config = json.loads(Path(cached_file(MINILM, "config.json")).read_text())
    config |= {"vocab_size": len(kept), "num_hidden_layers": KEPT_LAYERS}
    # LibTorch's attention kernels draw masks of their own, which would part the curves.
    config["attention_probs_dropout_prob"] = 0.0
    folder.mkdir()
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    (folder / "vocab.txt").write_text("".join(f"{pieces[i]}\n" for i in kept), encoding="utf-8")
    shutil.copyfile(cached_file(MINILM, "tokenizer_config.json"), folder / "tokenizer_config.json")


def copy(source: str | Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def fill(folder: Path, environment: Path, data: Path | None) -> None:
    for name in (prepared.SST2_TRAIN, prepared.SST2_DEV) if data else ():
        copy(Path(data or "", name), folder / prepared.DATA / name)
    for model in (BERT, FLAN_T5):
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
            copy(cached_file(model, name), folder / prepared.SHAPES / model / name)
    cut_down_checkpoint(folder / prepared.CHECKPOINT)
    pack_libraries(environment, folder / prepared.LIBRARIES)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/gpu-check --prepare", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new folder")
    parser.add_argument("--data", type=Path, help="has sst2/train.tsv and sst2/dev.tsv")
    parser.add_argument("--environment", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.folder.exists():
        parser.error(f"{args.folder} exists; name a new folder")
    for name in (prepared.SST2_TRAIN, prepared.SST2_DEV):
        if args.data and not (args.data / name).is_file():
            parser.error(f"--data: {args.data / name} does not exist")

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "prepared")
        fill(folder, args.environment.resolve(), args.data)
        size = sum(path.stat().st_size for path in folder.rglob("*")) / 2**20
        if size > LARGEST_MIB:
            sys.exit(f"the folder would take {size:.1f} MiB; lower KEPT_LAYERS in {__file__}")
        shutil.move(folder, args.folder)
    print(f"{args.folder} has {size:.1f} MiB. Take it and the checkout to the GPU's machine.")


if __name__ == "__main__":
    main()
