# From version 22, clang-tidy skips system headers, which keeps LibTorch out of its matchers.
channels: [conda-forge, nodefaults]
dependencies:
  - clang-tools=22
  - clang-format=22
  - clangxx=22
  - ruff
  - mypy
  - shellcheck
