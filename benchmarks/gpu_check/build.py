"""Builds Mezzo against the PyTorch wheel, with the prepared folder's libraries."""

import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from gpu_check import machine
from gpu_check.prepared import LIBRARIES
from gpu_check.runner import BUILD, CORES, ROOT, Finding, Runner

PREFIX = BUILD / "libraries"
LINKS = BUILD / "links"
PYTHON_BUILD = BUILD / "python"
PYTHON_PACKAGES = BUILD / "packages"
PROGRAMS = {
    "gpu_test": BUILD / "tests/bin/gpu_test",
    "mezzo_cli": BUILD / "bin/mezzo",
    "train_step": BUILD / "bin/train_step",
}


def unpack(archive: Path) -> None:
    if PREFIX.exists():
        return
    partial = PREFIX.with_suffix(".part")
    shutil.rmtree(partial, ignore_errors=True)
    with tarfile.open(archive) as tar:
        tar.extractall(partial, filter="data")
    partial.rename(PREFIX)


def make_links() -> None:
    """Gives CUDA's libraries the names that a linker looks for, which their wheels lack."""
    links = {
        f"lib{name}.so": machine.find_cuda_file("lib", f"lib{name}.so*")
        for name in machine.CUDA_LIBRARIES
    }
    # conda-forge's libraries may need a newer one than the machine's.
    links["libstdc++.so.6"] = PREFIX / "lib/libstdc++.so.6"
    LINKS.mkdir(exist_ok=True)
    for name, target in links.items():
        if target and not (LINKS / name).is_symlink():
            (LINKS / name).symlink_to(target)


def architecture() -> str:
    """The first card's, as in 9.0. Without one, that of an H100."""
    if not shutil.which("nvidia-smi"):
        return "9.0"
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    reply = subprocess.run(query, capture_output=True, text=True, check=False)
    return reply.stdout.split()[0] if reply.returncode == 0 else "9.0"


def library_path() -> dict[str, str]:
    """For Mezzo's programs. The folder's other libraries are found through their run path."""
    folders = [LINKS, machine.torch_folder() / "lib", *machine.wheel_folders("lib")]
    paths = filter(None, [*map(str, folders), os.environ.get("LD_LIBRARY_PATH")])
    return {"LD_LIBRARY_PATH": os.pathsep.join(paths)}


def python_path() -> dict[str, str]:
    return {"PYTHONPATH": os.pathsep.join(map(str, [PYTHON_PACKAGES, ROOT / "benchmarks"]))}


@cache
def configure(runner: Runner, folder: Path) -> str | None:
    """Returns why it failed."""
    nvcc, compiler = machine.cuda_tool("nvcc"), machine.compiler()
    if nvcc is None or compiler is None:
        return f"{'g++' if nvcc else 'nvcc'} is missing"
    unpack(runner.folder / LIBRARIES)
    make_links()
    # After the toolkit's own headers, so that they only fill its gaps.
    headers = " ".join(f"-idirafter {folder}" for folder in machine.wheel_folders("include"))
    # Not every linker finds what the wheel's libraries need, or lets the search path win.
    linking = "-Wl,--allow-shlib-undefined,--enable-new-dtags"
    card = architecture()
    options = {
        "CMAKE_PREFIX_PATH": f"{machine.torch_folder()};{PREFIX}",
        "CMAKE_LIBRARY_PATH": LINKS,
        "CMAKE_INCLUDE_PATH": ";".join(map(str, machine.wheel_folders("include"))),
        "CMAKE_CUDA_COMPILER": nvcc,
        "CMAKE_CXX_COMPILER": compiler,
        "CMAKE_CUDA_HOST_COMPILER": compiler,
        "CMAKE_CXX_FLAGS": headers,
        "CMAKE_CUDA_FLAGS": f"-Xcompiler={headers.replace(' ', ',')}" if headers else "",
        "CMAKE_CXX_STANDARD_LIBRARIES": PREFIX / "lib/libstdc++.so",
        "CMAKE_EXE_LINKER_FLAGS": linking,
        "CMAKE_SHARED_LINKER_FLAGS": linking,
        "CMAKE_MODULE_LINKER_FLAGS": linking,
        "CMAKE_BUILD_RPATH": PREFIX / "lib",
        "CMAKE_INSTALL_RPATH": PREFIX / "lib",  # The command is built with this one.
        "TORCH_CUDA_ARCH_LIST": card,
        "MEZZO_CUDA_ARCHITECTURES": card.replace(".", "") + "-real",
        "MEZZO_USE_CUDA": "ON",
        "MEZZO_USE_ARROW": "OFF",
        "MEZZO_USE_MPI": "OFF",
        "MEZZO_USE_ONEDNN": "OFF",
        "MEZZO_BUILD_BENCHMARKS": "ON",
    }
    if folder == PYTHON_BUILD:
        options |= {
            "MEZZO_BUILD_PYTHON": "ON",
            "Python_EXECUTABLE": sys.executable,
            "CUDAToolkit_ROOT": nvcc.resolve().parents[1],
            "CMAKE_INSTALL_PREFIX": PYTHON_PACKAGES,
        }
    finished = runner.run(
        *("cmake", "-S", ROOT, "-B", folder, "-G", "Ninja"),
        *(f"-D{name}={value}" for name, value in options.items()),
    )
    return finished.cause() if finished.status != 0 else None


def make(runner: Runner, *targets: str, folder: Path = BUILD) -> str | None:
    """Builds all that can be built of them, and returns the first error."""
    if fault := configure(runner, folder):
        return fault
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(CORES))
    finished = runner.run("ninja", "-C", folder, "-k", "0", "-j", jobs, *targets, may_be_slow=True)
    return finished.cause("error:") if finished.status != 0 else None


def program(runner: Runner, target: str) -> Path:
    if fault := make(runner, target):
        raise RuntimeError(f"{target} could not be built: {fault}")
    return PROGRAMS[target]


def build_all(runner: Runner) -> Iterator[Finding]:
    fault = make(runner, *PROGRAMS)
    if fault is None:
        info = runner.run(PROGRAMS["mezzo_cli"], "info", variables=library_path())
        if info.status != 0 or (runner.device == "cuda" and "cpu, cuda" not in info.output):
            fault = f"mezzo info: {info.cause('devices')}"
    yield runner.verdict([fault] if fault else [], f"for sm_{architecture().replace('.', '')}")
