mezzo_add_test(
  optimizer_kernels
  SOURCES adafactor_test.cpp optimizer_test.cpp
  LIBRARIES mezzo_kernels OpenMP::OpenMP_CXX)
mezzo_add_test(
  kernels
  SOURCES edge_sizes_test.cpp integer_matmul_test.cpp matmul_test.cpp rows_test.cpp survey_test.cpp
          threads_test.cpp
  LIBRARIES mezzo_kernels Eigen3::Eigen OpenMP::OpenMP_CXX)
