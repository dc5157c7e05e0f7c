# PyTorch and Transformers: the oracle for the fixtures and the peer in the benchmark.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch=2.14.*=cpu*
  - transformers=5.*
  - safetensors
