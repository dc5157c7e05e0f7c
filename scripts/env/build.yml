# The compiler and libraries. Python lives in python.yml, so that building never depends on it.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx=14
  - cmake>=3.25
  - ninja
  - ccache
  - mold
  - libtorch=2.14.*=cpu*
  - onednn=3.*=omp*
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
  - libparquet
  - openmpi=5.*
  - gtest
  - gmock
  - benchmark
