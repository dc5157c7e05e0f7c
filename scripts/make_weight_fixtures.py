"""Writes tests/fixtures/weights: tiny checkpoints in each form that PyTorch and Transformers save.

Run it with the Python of scripts/env/python.yml.

    forms/*.bin             one state dict, saved in every way; each holds expected.safetensors
    odd/*.bin               files that are not a plain state dict
    sharded_*/              one BERT in shards; each holds unsharded/model.safetensors
"""

import json
import os
import pickle
import shutil
import tempfile
import types
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from safetensors.torch import load_file, save_file
from transformers import BertConfig, BertModel

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "weights"

Tensors = dict[str, torch.Tensor]


def state_dict() -> Tensors:
    state: Tensors = torch.nn.Linear(3, 2).state_dict()  # an OrderedDict with _metadata
    block = torch.randn(2, 3, 4)
    marked = torch.randn(2)
    marked.note = "an attribute"
    marked_parameter = torch.nn.Parameter(torch.randn(2))
    marked_parameter.note = "an attribute"
    state.update(
        tied=state["weight"],
        slice=block[1, 1:],
        permuted=block.permute(2, 0, 1),
        stepped=block[:, 1:, 1::2],
        scalar=block[1, 2, 3],
        empty=torch.zeros(0, 3),
        expanded=torch.arange(3).expand(2, -1),
        parameter=torch.nn.Parameter(torch.randn(2)),
        marked=marked,
        marked_parameter=marked_parameter,
        f64=torch.randn(2).double(),
        f16=torch.randn(2, 3).half().T,
        bf16=torch.randn(3).bfloat16(),
        mask=torch.tensor([True, False, True]),
    )
    return state


class Python2Pickler(pickle._Pickler):
    """Writes byte strings, longs and OrderedDicts with the opcodes that Python 2 used."""

    def save(self, value: object, save_persistent_id: bool = True) -> None:
        writer: Any = self
        if type(value) is str:
            writer.write(pickle.SHORT_BINSTRING + bytes([len(value)]) + value.encode())
        elif type(value) is int:
            digits = pickle.encode_long(value)
            writer.write(pickle.LONG1 + bytes([len(digits)]) + digits)
        elif type(value) is OrderedDict:
            pairs = [list(pair) for pair in value.items()]
            writer.save_reduce(OrderedDict, (pairs,), vars(value) or None, obj=value)
        else:
            base: Any = super()
            base.save(value, save_persistent_id)


def save_older(value: object, path: Path, **options: object) -> None:
    torch.save(value, path, _use_new_zipfile_serialization=False, **options)


def save_as_python2(state: Tensors, path: Path) -> None:
    module: Any = types.ModuleType("python2_pickle")
    module.Pickler = Python2Pickler
    module.dump = lambda value, file, protocol: Python2Pickler(file, protocol).dump(value)
    with mock.patch("torch.serialization.location_tag", return_value="cuda:0"):
        save_older(state, path, pickle_module=module)


def rezip(source: Path, target: Path, change: Callable[[str, bytes], bytes]) -> None:
    """Deflates the members into another folder, with the zip64 records of a file over 4 GB."""
    with (
        mock.patch("zipfile.ZIP64_LIMIT", 0),
        zipfile.ZipFile(source) as old,
        zipfile.ZipFile(target, "w") as new,
    ):
        for member in old.namelist():
            name = member.split("/", 1)[1]
            info = zipfile.ZipInfo(f"my modèle/{name}")
            info.compress_type = zipfile.ZIP_DEFLATED
            with new.open(info, "w", force_zip64=True) as file:
                file.write(change(name, old.read(member)))


def save_big_endian(state: Tensors, source: Path, target: Path) -> None:
    # Storages are numbered in the order of their first use.
    widths = {t.untyped_storage()._cdata: t.element_size() for t in state.values()}

    def swap(name: str, data: bytes) -> bytes:
        if not name.startswith("data/"):
            return b"big" if name == "byteorder" else data
        width = list(widths.values())[int(name.removeprefix("data/"))]
        return b"".join(data[i : i + width][::-1] for i in range(0, len(data), width))

    rezip(source, target, swap)


def write_forms(folder: Path) -> None:
    state = state_dict()
    expected = {
        name: t.detach().clone(memory_format=torch.contiguous_format) for name, t in state.items()
    }
    save_file(expected, FIXTURES / "expected.safetensors")
    torch.save(state, folder / "zip.bin")
    with mock.patch("torch.serialization.location_tag", return_value="cuda:1"):
        torch.save(state, folder / "zip_protocol5_cuda.bin", pickle_protocol=5)
    torch.serialization.set_crc32_options(False)
    torch.save(state, folder / "zip_protocol3_no_checksums.bin", pickle_protocol=3)
    torch.serialization.set_crc32_options(True)
    rezip(folder / "zip.bin", folder / "zip64_deflated.bin", lambda _, data: data)
    save_big_endian(state, folder / "zip.bin", folder / "zip_big_endian.bin")
    save_older(state, folder / "older.bin")
    save_older(state, folder / "older_protocol4.bin", pickle_protocol=4)
    save_as_python2(state, folder / "older_python2_cuda.bin")
    # The extra entries are what a training loop saves beside the weights.
    optimizer = {"state": {0: {"exp_avg": torch.randn(5)}}, "param_groups": [{"lr": 0.1}]}
    training = {"optimizer": optimizer, "model": state, "loss": torch.tensor(1.0)}
    save_older(training, folder / "older_nested.bin")
    others = {"step": -(2**40), "rate": 0.5, "name": "x", "size": torch.Size([2]), "none": None}
    torch.save({**state, **others}, folder / "zip_other_values.bin")

    for path in folder.iterdir():
        loaded = torch.load(path, map_location="cpu", weights_only=False)
        loaded = loaded.get("model", loaded)
        assert all(torch.equal(loaded[name], t) for name, t in expected.items()), path


class Command:
    def __reduce__(self) -> tuple[object, ...]:
        return os.system, ("true",)


def write_odd(folder: Path) -> None:
    weights = {"w": torch.ones(1)}
    torch.save(torch.nn.Linear(1, 1), folder / "whole_model.bin")
    torch.save({**weights, "x": Command()}, folder / "command.bin", pickle_protocol=4)
    save_older(weights["w"], folder / "one_tensor.bin")
    save_older({"student": weights, "teacher": weights}, folder / "unknown_keys.bin")
    save_older({"model": weights, "state_dict": weights}, folder / "two_dicts.bin")
    save_older({"w": torch.ones(1)._neg_view()}, folder / "negated.bin")
    save_older({"w": torch.ones(1).expand(2**40)}, folder / "expanded.bin")
    torch.save({"w": torch.tensor([1.0, -2.0]).to(torch.float8_e4m3fn)}, folder / "float8.bin")


def write_shards() -> None:
    config = BertConfig(
        vocab_size=5,
        hidden_size=2,
        num_hidden_layers=0,
        num_attention_heads=1,
        max_position_embeddings=4,
    )
    model = BertModel(config)
    for name, limit in [("unsharded", 1000), ("sharded_safetensors", 80)]:
        with tempfile.TemporaryDirectory() as saved:
            model.save_pretrained(saved, max_shard_size=limit)
            shutil.copytree(saved, FIXTURES / name, ignore=shutil.ignore_patterns("config.json"))

    # Transformers 5 writes no .bin, so these are its shards under the names that version 4 gave.
    def renamed(name: str) -> str:
        return f"pytorch_{name}".replace(".safetensors", ".bin")

    source, target = FIXTURES / "sharded_safetensors", FIXTURES / "sharded_bin"
    target.mkdir()
    for shard in source.glob("*.safetensors"):
        torch.save(load_file(shard), target / renamed(shard.name))
    index = json.loads((source / "model.safetensors.index.json").read_text())
    index["weight_map"] = {name: renamed(shard) for name, shard in index["weight_map"].items()}
    (target / "pytorch_model.bin.index.json").write_text(json.dumps(index, indent=2) + "\n")


def main() -> None:
    torch.manual_seed(0)
    shutil.rmtree(FIXTURES, ignore_errors=True)
    for name, write in [("forms", write_forms), ("odd", write_odd)]:
        (FIXTURES / name).mkdir(parents=True)
        write(FIXTURES / name)
    write_shards()


if __name__ == "__main__":
    main()
