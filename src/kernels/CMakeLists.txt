mezzo_add_component(
  kernels
  SOURCES trace.cpp cpu/isa.cpp cpu/threads.cpp
  LIBRARIES hwy::hwy)
target_link_libraries(mezzo_kernels PRIVATE OpenMP::OpenMP_CXX Eigen3::Eigen)
