# Apart from core, so that readers and tokenizers need no LibTorch.
mezzo_add_component(log SOURCES log.cpp)

mezzo_add_component(
  core TORCH
  SOURCES autocast.cpp batch.cpp buffer_pool.cpp layer_watch.cpp packing.cpp precision.cpp
  USES kernels log)
