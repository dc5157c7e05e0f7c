# Keeps README.md and docs/ true to the code: samples compile, links resolve, quoted messages exist.

file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(APPEND pages ${PROJECT_SOURCE_DIR}/README.md)
set(run_script ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P)

foreach(check links messages)
  add_test(NAME docs_${check} COMMAND ${run_script} ${CMAKE_CURRENT_SOURCE_DIR}/check_${check}.cmake)
endforeach()

if(NOT MPI_CXX_FOUND)
  add_test(NAME docs_samples COMMAND ${CMAKE_COMMAND} -E echo "Skipped: needs MPI")
  set_tests_properties(docs_samples PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
  return()
endif()

add_custom_command(
  OUTPUT samples.cpp
  COMMAND ${run_script} ${CMAKE_CURRENT_SOURCE_DIR}/extract_samples.cmake
  DEPENDS extract_samples.cmake markdown.cmake ${pages}
  VERBATIM)

# Compiled only, since the names in prelude.h have no definitions.
add_library(docs_samples OBJECT ${CMAKE_CURRENT_BINARY_DIR}/samples.cpp)
mezzo_configure(docs_samples)
target_link_libraries(docs_samples PRIVATE torch mezzo_mpi mezzo_test_support)
# A sample may hide a name of the prelude, and end with a result that it does not use.
target_compile_options(docs_samples PRIVATE -O0 -fPIC -Wno-shadow -Wno-unused)
set_target_properties(docs_samples PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_precompile_headers(docs_samples REUSE_FROM mezzo_test_pch)
