mezzo_add_component(
  ops TORCH
  SOURCES affine_inputs.cpp
          arguments.cpp
          attention.cpp
          autograd.cpp
          backend.cpp
          cpu/attention.cpp
          cpu/primitives.cpp
          cross_entropy.cpp
          device.cpp
          dropout.cpp
          embedding.cpp
          feed_forward.cpp
          key_value_cache.cpp
          layer_norm.cpp
          linear.cpp
          recomputation.cpp
          reference/attention.cpp
          reference/primitives.cpp
          rotate.cpp
          split.cpp
  USES core)

target_compile_definitions(mezzo_ops PRIVATE MEZZO_WITH_CUDA=$<BOOL:${MEZZO_USE_CUDA}>
                                             MEZZO_VERSION="${PROJECT_VERSION}")
if(MEZZO_USE_CUDA)
  target_sources(mezzo_ops PRIVATE ${MEZZO_CUDA_OPS} cuda/platform.cpp)
  target_link_libraries(mezzo_ops PUBLIC mezzo_cuda_kernels)
endif()
