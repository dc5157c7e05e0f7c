"""Where PyTorch, its CUDA wheels and the toolkit lie. Importing PyTorch would take seconds."""

import importlib.util
import os
import shutil
from pathlib import Path

# What LibTorch's CMake package and Mezzo link, and the headers that they include.
CUDA_LIBRARIES = ["cublas", "cublasLt", "cufft", "curand", "cusparse", "nccl", "nvrtc"]
CUDA_HEADERS = ["cublas_v2.h", "cublasLt.h", "cusolverDn.h", "cusparse.h", "nccl.h"]


def torch_folder() -> Path:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise RuntimeError("this Python has no PyTorch")
    return Path(spec.origin).parent


def wheel_folders(name: str) -> list[Path]:
    """The `lib` or `include` folders of NVIDIA's wheels."""
    return sorted(torch_folder().parent.glob(f"nvidia/*/{name}"))


def compiler() -> str | None:
    return shutil.which(os.environ.get("CXX", "g++"))


def cuda_tool(name: str) -> Path | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    found = shutil.which(name) or shutil.which(name, path=toolkit / "bin")
    return Path(found) if found else None


def find_cuda_file(kind: str, pattern: str) -> Path | None:
    """A wheel's comes first: Mezzo must call the cuBLAS that made PyTorch's handle."""
    folders = wheel_folders(kind)
    if nvcc := cuda_tool("nvcc"):
        folders += [*nvcc.resolve().parents[1].glob(f"{kind}*"), Path("/usr", kind)]
    folders += Path("/usr", kind).glob("*-linux-gnu")
    return next((file for folder in folders for file in sorted(folder.glob(pattern))), None)
