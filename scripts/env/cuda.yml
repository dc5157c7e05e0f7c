# build.yml with a LibTorch for CUDA. CUDA 12 reaches back to sm_60, where 13 starts at sm_75.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx=14
  - cmake>=3.25
  - ninja
  - ccache
  - mold
  - libtorch=2.10.*=cuda129*
  - cuda-version=12.9
  - cuda-nvcc
  - cuda-nvrtc-dev
  - cuda-nvtx-dev
  - libcublas-dev
  - libcusolver-dev
  - libcusparse-dev
  - nccl
  - onednn=3.*=omp*
  - libhwy=1.*
  - eigen
  - nlohmann_json
  - cli11
  - libutf8proc
  - libsentencepiece
  - libzip
  - libcurl
  - openmpi=5.*
  - gtest
  - gmock
  - benchmark
