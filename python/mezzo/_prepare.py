"""Makes a model open its own scope."""

from collections.abc import Callable
from functools import cache
from itertools import chain
from typing import Any, TypeVar

import torch

from mezzo._scope import Precision, autocast

Model = TypeVar("Model", bound=torch.nn.Module)

# Transformers' `generate` calls a model's encoder without going through its `forward`.
_SCOPED_METHODS = ("forward", "generate")


def _scoped(method: Callable[..., Any], scope: autocast) -> Callable[..., Any]:
    scoped: Callable[..., Any] = torch.compiler.disable(scope(method))
    return scoped


def _blank_instance(original: type, precision: Precision, range_scaling: bool) -> object:
    return object.__new__(_prepared_class(original, precision, range_scaling))


# A subclass, since hooks miss a direct call of `forward`, and a method set on the instance would
# make a deep copy run the original's weights. It has the same name, which Transformers saves.
@cache
def _prepared_class(original: type, precision: Precision, range_scaling: bool) -> type:
    def reduce(model: torch.nn.Module, _protocol: int) -> tuple[object, ...]:
        return _blank_instance, (original, precision, range_scaling), model.__getstate__()

    scope = autocast(precision, range_scaling=range_scaling)
    methods = {
        name: _scoped(getattr(original, name), scope)
        for name in _SCOPED_METHODS
        if hasattr(original, name)
    }
    identity = {name: getattr(original, name) for name in ("__module__", "__qualname__", "__doc__")}
    own = {"__reduce_ex__": reduce, "_mezzo_original": original}
    return type(original.__name__, (original,), methods | identity | own)


def prepare(model: Model, precision: Precision = "fp16", *, range_scaling: bool = True) -> Model:
    """Makes every forward pass of `model` run under `autocast`, and returns that same model.

    Its 16-bit parameters and buffers become fp32, since master weights must be. Its names, its
    state dict and the arguments of its `forward` stay as they are.
    """
    original = vars(type(model)).get("_mezzo_original", type(model))
    model.__class__ = _prepared_class(original, precision, range_scaling)
    if "forward" in vars(model):  # As Accelerate's hooks and torch.compile set it.
        model.forward = _scoped(model.forward, autocast(precision, range_scaling=range_scaling))
    for tensor in chain(model.parameters(), model.buffers()):
        if tensor.dtype in {torch.float16, torch.bfloat16}:
            tensor.data = tensor.data.float()
    return model
