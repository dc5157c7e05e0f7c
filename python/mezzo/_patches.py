"""Two parts of PyTorch that have no hook for a scope, and are wrapped instead.

Outside a scope, both do just what they did.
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
    """A checkpoint runs its function again during backward, when the scope may have ended."""
    module = torch.utils.checkpoint
    module.CheckpointFunction.apply = _carrying_scope(module.CheckpointFunction.apply)
    name = "_checkpoint_without_reentrant_generator"
    name += "_impl" if hasattr(module, f"{name}_impl") else ""  # By PyTorch's release.
    setattr(module, name, _carrying_scope(getattr(module, name)))


def hide_scopes_from_higher_order_operators() -> None:
    """Those, such as `torch.cond`, are dispatched in Python, and refuse a key they do not know."""
    key = torch._C._dispatch_key_parse("TESTING_ONLY_GenericMode")  # See src/ops/stock/key.h.
    keys_of = torch._ops._compute_keyset
    torch._ops._compute_keyset = wraps(keys_of)(lambda *args: keys_of(*args).remove(key))
