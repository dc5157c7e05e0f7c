"""Loads PyTorch, and refuses another release than the one that the package was built for."""

import torch

from mezzo._build import TORCH_VERSION

if torch.__version__.split(".")[:2] != TORCH_VERSION.split(".")[:2]:
    raise ImportError(
        f"mezzo was built for PyTorch {TORCH_VERSION}, and this is {torch.__version__}. Install "
        "mezzo again, with --no-build-isolation --no-cache-dir --force-reinstall --no-deps"
    )
