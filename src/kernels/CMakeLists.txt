mezzo_add_component(
  kernels
  SOURCES trace.cpp
          cpu/activation.cpp
          cpu/adafactor.cpp
          cpu/attention.cpp
          cpu/block_schedule.cpp
          cpu/convert.cpp
          cpu/dropout.cpp
          cpu/eigen_matmul.cpp
          cpu/isa.cpp
          cpu/flags.cpp
          cpu/layer_norm.cpp
          cpu/matmul.cpp
          cpu/optimizer.cpp
          cpu/packed_matmul.cpp
          cpu/relative_terms.cpp
          cpu/rotate.cpp
          cpu/softmax.cpp
          cpu/survey.cpp
          cpu/thin_matmul.cpp
          cpu/threads.cpp
          cpu/tiles.cpp
  LIBRARIES hwy::hwy)
set(private_libraries OpenMP::OpenMP_CXX Eigen3::Eigen)
target_compile_definitions(mezzo_kernels PRIVATE MEZZO_WITH_ONEDNN=$<BOOL:${dnnl_FOUND}>)
if(dnnl_FOUND)
  target_sources(mezzo_kernels PRIVATE cpu/onednn_matmul.cpp)
  list(APPEND private_libraries DNNL::dnnl)
endif()
target_link_libraries(mezzo_kernels PRIVATE ${private_libraries})
set_property(GLOBAL APPEND PROPERTY MEZZO_DEPENDENCIES ${private_libraries})

if(MEZZO_USE_CUDA)
  mezzo_add_component(
    cuda_kernels
    SOURCES ${MEZZO_CUDA_KERNELS}
    USES kernels
    LIBRARIES CUDA::cudart CUDA::cublas CUDA::cublasLt)
  set_target_properties(mezzo_cuda_kernels PROPERTIES CUDA_ARCHITECTURES
                                                      "${MEZZO_CUDA_ARCHITECTURES}")
  # Device code uses std::array, and the constexpr functions that it shares with the CPU.
  target_compile_options(mezzo_cuda_kernels PRIVATE --expt-relaxed-constexpr)
  # A kernel that keeps values in memory for want of registers is a warning.
  target_compile_options(mezzo_cuda_kernels PRIVATE -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
endif()
