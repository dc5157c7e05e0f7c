mezzo_add_component(
  ops TORCH
  SOURCES affine_inputs.cpp
          arguments.cpp
          attention.cpp
          attention_checks.cpp
          autograd.cpp
          backend.cpp
          cpu/attention.cpp
          cpu/primitives.cpp
          cpu/rounding.cpp
          cross_entropy.cpp
          device.cpp
          dropout.cpp
          embedding.cpp
          feed_forward.cpp
          key_value_cache.cpp
          layer_norm.cpp
          linear.cpp
          matrix_product.cpp
          recomputation.cpp
          reference/attention.cpp
          reference/primitives.cpp
          rotate.cpp
          split.cpp
          stock/attention.cpp
          stock/autocast.cpp
          stock/flagged.cpp
          stock/fused_layers.cpp
          stock/products.cpp
          stock/serving.cpp
          sublayers.cpp
          weights_ahead.cpp
  USES core)
# In a unity build GCC takes each source for a header, where file-local members would be a fault.
target_compile_options(mezzo_ops PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

target_compile_definitions(mezzo_ops PRIVATE MEZZO_WITH_CUDA=$<BOOL:${MEZZO_USE_CUDA}>
                                             MEZZO_VERSION="${PROJECT_VERSION}")
if(MEZZO_USE_CUDA)
  target_sources(mezzo_ops PRIVATE ${MEZZO_CUDA_OPS} cuda/platform.cpp)
  target_link_libraries(mezzo_ops PUBLIC mezzo_cuda_kernels)
endif()
