"""Names all that the other stages would miss on this machine."""

import re
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from gpu_check import machine
from gpu_check.prepared import CHECKPOINT, LIBRARIES, SHAPES
from gpu_check.runner import BUILD, CORES, ROOT, Finding, Runner, Status

FREE_GIGABYTES = 6
FIND_GPU = """
import torch
print("found:", torch.cuda.get_device_name(), torch.ones(2).cuda().sum().item() == 2)
"""


def version_in(text: str) -> tuple[int, ...]:
    found = re.search(r"(\d+)\.(\d+)", text)
    return tuple(map(int, found.groups())) if found else ()


def spelt(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


class Inventory:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.found: list[str] = []
        self.missing: list[str] = []

    def need(self, is_there: object, what: str) -> None:
        if not is_there:
            self.missing.append(what)

    def need_version(self, name: str, version: tuple[int, ...], least: tuple[int, ...]) -> None:
        if version >= least:
            self.found.append(f"{name} {spelt(version)}")
        else:
            self.missing.append(f"{name} {spelt(least)} or later")

    def tool(self, name: str | Path | None) -> tuple[int, ...]:
        if name is None or not shutil.which(name):
            return ()
        # What comes before these words may hold other numbers.
        text = self.runner.run(name, "--version").output
        return version_in(re.split(r"release|\) ", text)[-1]) or version_in(text)

    def take_tools(self) -> None:
        self.need_version("g++", self.tool(machine.compiler()), (13,))
        self.need_version("CMake", self.tool("cmake"), (3, 25))
        self.need_version("Ninja", self.tool("ninja"), (1,))
        self.need_version("nvcc", self.tool(machine.cuda_tool("nvcc")), (12,))
        for name, least in {"torch": (2, 10), "transformers": (5,)}.items():
            versions = [found.version for found in metadata.distributions(name=name)]
            self.need_version(name, version_in(" ".join(versions)), least)
        headers = Path(sysconfig.get_path("include"))
        self.need((headers / "Python.h").exists(), "Python.h, for torch.compile")

    def take_cuda(self) -> None:
        about = (machine.torch_folder() / "version.py").read_text()
        torch_cuda = version_in("".join(re.findall(r"^cuda.*", about, re.MULTILINE)))
        nvcc = self.tool(machine.cuda_tool("nvcc"))
        self.need(torch_cuda, "a PyTorch with CUDA")
        if torch_cuda and nvcc:
            self.need(nvcc[0] == torch_cuda[0], f"an nvcc for PyTorch's CUDA {spelt(torch_cuda)}")
        for name in machine.CUDA_LIBRARIES:
            self.need(machine.find_cuda_file("lib", f"lib{name}.so*"), f"lib{name}")
        for name in machine.CUDA_HEADERS:
            self.need(machine.find_cuda_file("include", name), name)
        if self.runner.device == "cpu":
            return
        answer = self.runner.run(sys.executable, "-c", FIND_GPU)
        if card := re.search(r"found: (.*) True", answer.output):
            self.found.append(card[1])
        else:
            self.missing.append(f"a GPU that PyTorch can use ({answer.cause('error:')})")

    def take_files(self) -> None:
        for name in (LIBRARIES, CHECKPOINT, SHAPES):
            self.need((self.runner.folder / name).exists(), f"{name} from --prepare")
        free = shutil.disk_usage(BUILD if BUILD.exists() else ROOT).free
        self.need(free > FREE_GIGABYTES * 1e9, f"{FREE_GIGABYTES} GB of free disk")


def probe(runner: Runner) -> Iterator[Finding]:
    inventory = Inventory(runner)
    inventory.take_tools()
    if any(name.startswith("torch ") for name in inventory.found):
        inventory.take_cuda()
    inventory.take_files()
    if runner.device == "cuda":
        inventory.need(machine.cuda_tool("compute-sanitizer"), "compute-sanitizer")
    found = ", ".join([*inventory.found, f"{CORES} cores"])
    runner.log(f"found: {found}\nmissing: {', '.join(inventory.missing) or 'nothing'}")
    if inventory.missing:
        yield Finding(Status.FAILED, f"missing: {', '.join(inventory.missing)}")
    else:
        yield Finding(Status.PASSED, found)
