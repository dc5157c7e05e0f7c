# What scripts/gpu-check takes along to a machine that has PyTorch, CUDA and a compiler.
channels: [conda-forge, nodefaults]
dependencies:
  - libhwy=1.*
  - eigen
  - nlohmann_json
  - cli11
  - libutf8proc
  - pcre2
  - libsentencepiece
  - libzip
  - libcurl
  - xxhash
  - zlib
  - zstd
  - openssl
  - yaml-cpp
  - gtest
  - gmock
  - benchmark
  - binutils  # For strip.
