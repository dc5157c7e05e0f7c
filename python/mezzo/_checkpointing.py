"""Gradient checkpointing runs a forward pass again during backward, after its scope has ended.

PyTorch brings back its own autocast there, and has no hook for any other state. So the two
functions that `torch.utils.checkpoint.checkpoint` calls are wrapped. Outside a scope they do just
what they did.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch.utils.checkpoint

from mezzo import _core
from mezzo._scope import scope


def _carrying_scope(checkpoint: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(checkpoint)
    def wrapper(function: Callable[..., Any], /, *args: object, **kwargs: object) -> object:
        settings = _core.current()
        return checkpoint(scope(settings)(function) if settings else function, *args, **kwargs)

    return wrapper


def carry_scopes_into_checkpoints() -> None:
    module = torch.utils.checkpoint
    module.CheckpointFunction.apply = _carrying_scope(module.CheckpointFunction.apply)
    name = "_checkpoint_without_reentrant_generator"
    name += "_impl" if hasattr(module, f"{name}_impl") else ""  # By PyTorch's release.
    setattr(module, name, _carrying_scope(getattr(module, name)))
