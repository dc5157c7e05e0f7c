cmake_minimum_required(VERSION 3.25)
project(
  mezzo
  VERSION 0.1.0
  DESCRIPTION "Mixed-precision training of transformer encoders on LibTorch"
  LANGUAGES CXX)

option(MEZZO_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MEZZO_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(MEZZO_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(MEZZO_USE_ONEDNN "Use oneDNN for matrix products if it is found" ON)
option(MEZZO_USE_MPI "Let the command run under mpirun if MPI is found" ON)
option(MEZZO_USE_CUDA "Build the kernels for NVIDIA GPUs" OFF)
string(COMPARE EQUAL "${CMAKE_CXX_COMPILER_ID}" GNU with_gcc)
option(MEZZO_UNITY_BUILD "Compile each folder that uses LibTorch as one file" ${with_gcc})
option(MEZZO_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)
include(cmake/Components.cmake)

# Each folder uses only those before it, and links only what it declares.
foreach(folder kernels core ops amp nn io metrics models tasks train)
  add_subdirectory(src/${folder})
endforeach()
mezzo_add_library()
add_subdirectory(src/cli)
include(cmake/Install.cmake)

if(MEZZO_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(MEZZO_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(MEZZO_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
