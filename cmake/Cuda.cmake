# The CUDA back end. Its sources are listed in any build, since the tests also run them on the host.

set(MEZZO_CUDA_KERNELS adafactor attention attention_backward blas cross_entropy elementwise
                       layer_norm matmul optimizer rounding vendor_operands)
list(TRANSFORM MEZZO_CUDA_KERNELS REPLACE .+ ${PROJECT_SOURCE_DIR}/src/kernels/cuda/\\0.cu)
set(MEZZO_CUDA_OPS accelerator attention attention_sublayer efficient_attention feed_forward_sublayer
                   flash_attention primitives sublayer torch_queue vendor_attention)
list(TRANSFORM MEZZO_CUDA_OPS REPLACE .+ ${PROJECT_SOURCE_DIR}/src/ops/cuda/\\0.cpp)

if(NOT MEZZO_USE_CUDA)
  return()
endif()

if(NOT TARGET torch_cuda)
  message(FATAL_ERROR "MEZZO_USE_CUDA needs a LibTorch with CUDA, which ${Torch_DIR} is not")
endif()
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)
# LibTorch's package adds its own targets and options to these.
set(CMAKE_CUDA_FLAGS "$CACHE{CMAKE_CUDA_FLAGS}")
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)

# Code for sm_80 also runs on the rest of sm_8x, and later cards compile the PTX of the last.
set(architectures 75-real 80-real 90)
if(CUDAToolkit_VERSION_MAJOR EQUAL 12)
  list(PREPEND architectures 60-real 70-real)
endif()
set(MEZZO_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "The GPUs to compile the kernels for")

# In Python, processes talk through torch.distributed.
if(MEZZO_BUILD_PYTHON)
  return()
endif()

# PyTorch's wheels have NCCL beside them, and only under its versioned name.
set(wheel_nccl ${TORCH_INSTALL_PREFIX}/../nvidia/nccl)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${wheel_nccl}/include REQUIRED)
find_library(NCCL_LIBRARY NAMES libnccl.so.2 nccl HINTS ${wheel_nccl}/lib REQUIRED)
add_library(mezzo_nccl INTERFACE IMPORTED)
target_include_directories(mezzo_nccl INTERFACE ${NCCL_INCLUDE_DIR})
target_link_libraries(mezzo_nccl INTERFACE ${NCCL_LIBRARY})
