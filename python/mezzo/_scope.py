"""The scope in which products are rounded."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, ContextDecorator, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Literal

import torch

from mezzo import _core
from mezzo._build import HAS_CUDA

Precision = Literal["fp16", "bf16", "int16", "fp32"]

# While `check` chooses the precision, a model's own scopes only keep parts of it in fp32.
is_checking = ContextVar("is_checking", default=False)
# For each `autocast` that is open, whether it made a scope.
_opened: ContextVar[tuple[bool, ...]] = ContextVar("opened", default=())


def settings_of(precision: Precision, range_scaling: bool) -> _core.Settings:
    known = _core.Precision.__members__
    if precision not in known:
        raise _core.InputError(f"precision must be one of {list(known)}, not {precision!r}")
    return _core.Settings(known[precision], range_scaling or precision != "fp16")


@contextmanager
def scope(settings: _core.Settings) -> Iterator[None]:
    _core.open_scope(settings)
    try:
        yield
    finally:
        _core.close_scope()


@cache
def _warn_of_missing_kernels() -> None:
    logging.getLogger("mezzo").warning(
        "mezzo: this build has no CUDA kernels, so on a GPU it is slower than fp32. Install it "
        "again where nvcc is on the PATH"
    )


class autocast(ContextDecorator, AbstractContextManager[None]):  # noqa: N801 - as in PyTorch.
    """Runs matrix products and attention on 16-bit operands, and gives their results in fp32.

    In fp16 each operand, and each gradient, has a power-of-two scale of its own. So nothing
    overflows or underflows, and no GradScaler is needed. Call `backward` inside or after the block.
    "fp32" keeps a part of a model out of an enclosing scope. It is a decorator too.
    """

    def __init__(self, precision: Precision = "fp16", *, range_scaling: bool = True) -> None:
        self._settings = settings_of(precision, range_scaling)

    def __enter__(self) -> None:
        if not HAS_CUDA and torch.cuda.is_initialized():
            _warn_of_missing_kernels()
        is_overruled = is_checking.get() and self._settings.precision != _core.Precision.fp32
        # An enclosing scope like this one has rounded the weights already.
        opens = not is_overruled and _core.current() != self._settings
        if opens:
            _core.open_scope(self._settings)
        _opened.set((*_opened.get(), opens))

    def __exit__(self, *_: object) -> None:
        *outer, opened = _opened.get()
        _opened.set(tuple(outer))
        if opened:
            _core.close_scope()
