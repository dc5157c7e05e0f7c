# What the package was built with. The build writes the module.

TORCH_VERSION: str
HAS_CUDA: bool
