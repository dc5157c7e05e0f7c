"""Range-scaled fp16 for any PyTorch module: a model that trains in fp32 trains in fp16."""

from mezzo import _torch_version  # noqa: F401 - it must come before the compiled module.

# isort: split

from mezzo import _patches
from mezzo._check import check
from mezzo._core import Check, InputError
from mezzo._prepare import prepare
from mezzo._scope import autocast

__all__ = ["Check", "InputError", "autocast", "check", "prepare"]

_patches.carry_scopes_into_checkpoints()
_patches.hide_scopes_from_higher_order_operators()
