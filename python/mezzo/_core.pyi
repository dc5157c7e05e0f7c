# The bindings of python/bindings.cpp. include/mezzo says what each does.

from collections.abc import Callable
from typing import ClassVar

import torch

class InputError(ValueError): ...

class Precision:
    __members__: ClassVar[dict[str, Precision]]
    fp32: ClassVar[Precision]

class Settings:
    def __init__(self, precision: Precision, range_scaling: bool, /) -> None: ...
    @property
    def precision(self) -> Precision: ...

def current() -> Settings | None: ...
def open_scope(settings: Settings, /) -> None: ...
def close_scope() -> None: ...

class Mode:
    name: str
    loss: float | None
    gradient_error: float | None
    problem: str

class Layer:
    name: str
    largest_activation: float
    largest_gradient: float

class Check:
    modes: list[Mode]
    layers: list[Layer]
    is_safe: bool
    verdict: str

def check(
    tables: list[str],
    parameters: list[tuple[str, str, torch.Tensor]],
    buffers: list[tuple[str, str, torch.Tensor]],
    loss: Callable[[], torch.Tensor],
    settings: Settings,
    tries_bf16: bool,
    /,
) -> Check: ...
