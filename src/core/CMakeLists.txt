# Apart from core, so that readers and tokenizers need no LibTorch.
mezzo_add_component(log SOURCES log.cpp USES base)
target_link_libraries(mezzo_base INTERFACE mezzo_log)

mezzo_add_component(
  core TORCH
  SOURCES arena.cpp batch.cpp buffer_pool.cpp compute_scope.cpp layer_watch.cpp modules.cpp
          packing.cpp precision.cpp processes.cpp random_state.cpp
  USES kernels log)

if(TARGET mezzo_nccl)
  target_sources(mezzo_core PRIVATE cuda/nccl_communicator.cpp cuda/nccl_group.cpp)
  target_link_libraries(mezzo_core PRIVATE mezzo_nccl)
  set_property(GLOBAL APPEND PROPERTY MEZZO_DEPENDENCIES mezzo_nccl)
else()
  target_sources(mezzo_core PRIVATE no_nccl.cpp)
endif()
