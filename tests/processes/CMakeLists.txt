if(NOT MPI_CXX_FOUND OR NOT LINUX)
  add_test(NAME processes COMMAND ${CMAKE_COMMAND} -E echo "Skipped: needs MPI and Linux")
  set_tests_properties(processes PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
  return()
endif()

# For Open MPI: shared memory only, as root too, and on any number of cores.
set(mpi_environment
    OMPI_MCA_pml=ob1
    OMPI_MCA_btl=self,sm
    OMPI_MCA_coll=^ucc,hcoll
    OMPI_MCA_osc=^ucx
    OMPI_MCA_mpi_yield_when_idle=1
    OMPI_ALLOW_RUN_AS_ROOT=1
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    PRTE_MCA_hwloc_default_binding_policy=none
    OMP_NUM_THREADS=1)

mezzo_add_test(
  processes TORCH BUILD_ONLY
  SOURCES library_test.cpp
  LIBRARIES mezzo_train mezzo_mpi)
mezzo_add_test(
  launched BUILD_ONLY
  SOURCES command_test.cpp
  LIBRARIES mezzo_workspace)
target_compile_definitions(launched_test PRIVATE MEZZO_MPIEXEC="${MPIEXEC_EXECUTABLE}")

add_executable(on_loopback on_loopback.cpp)
mezzo_configure(on_loopback)
set_target_properties(on_loopback PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

foreach(count 2 3)
  add_test(NAME processes_${count} COMMAND on_loopback ${MPIEXEC_EXECUTABLE} -n ${count}
                                           $<TARGET_FILE:processes_test> --gtest_brief=1)
endforeach()
add_test(NAME launched COMMAND on_loopback $<TARGET_FILE:launched_test> --gtest_brief=1)
add_test(NAME hosts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/hosts.sh ${MPIEXEC_EXECUTABLE}
                            $<TARGET_FILE:mezzo_cli> ${PROJECT_SOURCE_DIR}/tests/fixtures)
set_tests_properties(processes_2 processes_3 launched hosts
                     PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT "${mpi_environment}")
