# Clang with libFuzzer and the sanitizers, and the symbolizer for their reports. The libraries are
# those of build.yml.
channels: [conda-forge, nodefaults]
dependencies:
  - clangxx=22
  - compiler-rt=22
  - llvm-tools=22
