# What mezzo::core needs.

find_package(Torch 2.10 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(hwy 1.2 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

if(MEZZO_USE_ONEDNN)
  find_package(dnnl 3 CONFIG QUIET)
endif()
# Any other runtime would use one thread, or a second pool beside LibTorch's.
if(NOT DNNL_CPU_RUNTIME STREQUAL "OMP")
  set(dnnl_FOUND OFF)
  message(STATUS "Mezzo: building without oneDNN, which must be version 3 on OpenMP")
endif()
