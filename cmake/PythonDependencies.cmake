# What mezzo::core needs when pip builds it, for the PyTorch of the Python that runs pip.

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(OpenMP REQUIRED COMPONENTS CXX)

execute_process(
  COMMAND ${Python_EXECUTABLE} -c [[
import sys, torch
print(torch.__version__, torch.version.cuda or "none", *torch.__path__, sys.base_prefix, sep=";", end="")]]
  OUTPUT_VARIABLE torch_places RESULT_VARIABLE torch_is_missing)
if(torch_is_missing)
  message(FATAL_ERROR "Mezzo builds against the PyTorch that you have. Install torch and "
                      "scikit-build-core, and then pass --no-build-isolation to pip")
endif()
list(POP_FRONT torch_places MEZZO_TORCH_VERSION torch_cuda_version)
if(MEZZO_TORCH_VERSION VERSION_LESS 2.10)
  message(FATAL_ERROR "Mezzo needs PyTorch 2.10 or later, and this one is ${MEZZO_TORCH_VERSION}")
endif()

# PyTorch's own CMake package stops unless a wheel for CUDA has a whole toolkit beside it. The
# files lie in the wheel's folder or, under conda, in the environment's.
function(mezzo_import_torch target)
  add_library(${target} INTERFACE IMPORTED)
  foreach(name IN LISTS ARGN)
    find_library(MEZZO_${name} ${name} PATHS ${torch_places} PATH_SUFFIXES lib NO_DEFAULT_PATH REQUIRED)
    target_link_libraries(${target} INTERFACE ${MEZZO_${name}})
  endforeach()
endfunction()
mezzo_import_torch(torch c10 torch_cpu)
mezzo_import_torch(torch_python torch_python)
find_path(MEZZO_TORCH_HEADERS torch/library.h PATHS ${torch_places} PATH_SUFFIXES include
          NO_DEFAULT_PATH REQUIRED)
target_include_directories(torch INTERFACE ${MEZZO_TORCH_HEADERS}
                                           ${MEZZO_TORCH_HEADERS}/torch/csrc/api/include)

set(MEZZO_USE_CUDA OFF)
if(NOT torch_cuda_version STREQUAL "none")
  string(REGEX MATCH "^[0-9]+" torch_cuda_major ${torch_cuda_version})
  find_package(CUDAToolkit QUIET)
  if(CUDAToolkit_NVCC_EXECUTABLE AND CUDAToolkit_VERSION_MAJOR EQUAL torch_cuda_major)
    set(MEZZO_USE_CUDA ON)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "nvcc")
    mezzo_import_torch(torch_cuda c10_cuda torch_cuda)
    target_link_libraries(torch INTERFACE torch_cuda CUDA::cudart)
  else()
    message(WARNING "Mezzo: no nvcc for CUDA ${torch_cuda_major}, so building for the CPU alone")
  endif()
endif()

# Few who use pip have these two, so they are fetched where they are not found.
include(FetchContent)
set(BUILD_TESTING OFF)
foreach(part CONTRIB EXAMPLES INSTALL TESTS)
  set(HWY_ENABLE_${part} OFF CACHE BOOL "")
endforeach()
FetchContent_Declare(hwy GIT_REPOSITORY https://github.com/google/highway.git GIT_TAG 1.2.0
                     GIT_SHALLOW ON SYSTEM FIND_PACKAGE_ARGS 1.2)
# Only its headers are used, and that folder has no project to add.
FetchContent_Declare(Eigen3 GIT_REPOSITORY https://gitlab.com/libeigen/eigen.git GIT_TAG 3.4.0
                     GIT_SHALLOW ON SOURCE_SUBDIR Eigen FIND_PACKAGE_ARGS NO_MODULE)
FetchContent_MakeAvailable(hwy Eigen3)
if(NOT TARGET hwy::hwy)
  add_library(hwy::hwy ALIAS hwy)
endif()
if(NOT TARGET Eigen3::Eigen)
  add_library(Eigen3::Eigen INTERFACE IMPORTED)
  target_include_directories(Eigen3::Eigen INTERFACE ${eigen3_SOURCE_DIR})
endif()
