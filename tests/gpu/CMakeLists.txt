add_test(NAME without_gpu COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/without_gpu.sh $<TARGET_FILE:mezzo_cli>)

# The same tests run on a GPU in a build with CUDA, and on an emulator of one in any other.
set(sources kernels_test.cpp models_test.cpp jobs_test.cpp real_sizes_test.cpp sublayers_test.cpp
            vendor_attention_test.cpp)
if(MEZZO_USE_CUDA)
  mezzo_add_test(gpu TORCH AS_FLAGS SOURCES ${sources} LIBRARIES mezzo_commands mezzo_flags mezzo_train)
  return()
endif()
if(NOT LINUX)
  return()
endif()

# The kernels' own sources, against the headers in emulator/include.
add_library(mezzo_emulated_kernels STATIC ${MEZZO_CUDA_KERNELS} emulator/launcher.cpp
                                          emulator/memory.cpp emulator/meter.cpp)
mezzo_configure(mezzo_emulated_kernels)
set_source_files_properties(${MEZZO_CUDA_KERNELS} PROPERTIES LANGUAGE CXX)
target_include_directories(mezzo_emulated_kernels SYSTEM PUBLIC emulator/include
                           PRIVATE ${TORCH_INCLUDE_DIRS})
target_include_directories(mezzo_emulated_kernels PUBLIC ..)
target_link_libraries(mezzo_emulated_kernels PUBLIC mezzo_kernels)
# A fortified longjmp refuses to change stacks.
target_compile_options(mezzo_emulated_kernels PRIVATE -O2 -fno-strict-aliasing -U_FORTIFY_SOURCE
                                                      -Wno-unknown-pragmas -Wno-pass-failed)

# The back end on those, and the stand-ins. As objects, so that their ops register themselves.
add_library(mezzo_emulated_gpu OBJECT ${MEZZO_CUDA_OPS} emulator/bert_traffic.cpp emulator/blas.cpp
                                      emulator/device.cpp emulator/vendor_attention.cpp)
mezzo_configure(mezzo_emulated_gpu)
mezzo_use_torch(mezzo_emulated_gpu)
set_target_properties(mezzo_emulated_gpu PROPERTIES ${MEZZO_UNITY_PROPERTIES})
target_compile_options(mezzo_emulated_gpu PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
target_link_libraries(mezzo_emulated_gpu PUBLIC mezzo_emulated_kernels mezzo_heads mezzo_amp)

mezzo_add_test(
  gpu TORCH AS_FLAGS
  SOURCES emulated_test.cpp ${sources}
  LIBRARIES mezzo_emulated_gpu mezzo_commands mezzo_flags mezzo_train)
set_tests_properties(gpu PROPERTIES COST 50 ENVIRONMENT OMP_NUM_THREADS=1)

mezzo_add_test(
  gpu_faults
  SOURCES faults_test.cpp ${PROJECT_SOURCE_DIR}/src/core/cuda/nccl_group.cpp
  LIBRARIES mezzo_emulated_kernels mezzo_log)
