"""The layer-by-layer comparison of precisions."""

from collections.abc import Callable

import torch

from mezzo import _core
from mezzo._scope import Precision, is_checking, settings_of


def _members(
    named: list[tuple[str, torch.Tensor]],
) -> list[tuple[str, str, torch.Tensor]]:
    return [(*name.rpartition(".")[::2], tensor) for name, tensor in named]


def _is_wide(tensor: torch.Tensor) -> bool:
    return bool(tensor.dtype == torch.float32 or not tensor.is_floating_point())


def check(
    model: torch.nn.Module,
    loss: Callable[[], torch.Tensor],
    precision: Precision = "fp16",
    *,
    range_scaling: bool = True,
) -> _core.Check:
    """Runs `loss` and its backward pass in each precision, and compares every layer with fp32.

    Print the result for its table. Its verdict is on `precision`. `loss` is called several times,
    with the same dropout. Weights, gradients, buffers and generators are left as they were.
    """
    parameters = list(model.named_parameters(remove_duplicate=False))
    for name, parameter in parameters:
        if not _is_wide(parameter):
            raise _core.InputError(
                f"parameter {name!r} is {parameter.dtype}, but master weights are fp32. "
                "Call model.float() or mezzo.prepare(model) first"
            )
    buffers = [(name, buffer) for name, buffer in model.named_buffers() if _is_wide(buffer)]
    modules = model.named_modules(remove_duplicate=False)
    tables = [path for path, module in modules if path and isinstance(module, torch.nn.Embedding)]
    on_gpu = any(parameter.is_cuda for _, parameter in parameters)

    def checked_loss() -> torch.Tensor:
        value = loss()
        if not isinstance(value, torch.Tensor):
            raise _core.InputError(f"loss must return a tensor, not {type(value).__name__}")
        return value

    gradients = [parameter.grad for _, parameter in parameters]
    token = is_checking.set(True)
    try:
        return _core.check(
            tables,
            _members(parameters),
            _members(buffers),
            checked_loss,
            settings_of(precision, range_scaling),
            not on_gpu or torch.cuda.is_bf16_supported(including_emulation=False),
        )
    finally:
        is_checking.reset(token)
        for (_, parameter), gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient
