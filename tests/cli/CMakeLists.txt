mezzo_add_test(flags AS_FLAGS SOURCES command_line_test.cpp
               LIBRARIES mezzo_flags mezzo_train_support mezzo_amp)

add_library(mezzo_workspace STATIC process.cpp)
mezzo_configure(mezzo_workspace)
target_compile_options(mezzo_workspace PRIVATE -O0)
target_compile_definitions(mezzo_workspace PRIVATE MEZZO_COMMAND="$<TARGET_FILE:mezzo_cli>")
target_link_libraries(mezzo_workspace PUBLIC mezzo_test_support mezzo_files)
add_dependencies(mezzo_workspace mezzo_cli)

mezzo_add_test(
  command
  SOURCES evaluation_test.cpp failure_test.cpp families_test.cpp retrieval_test.cpp run_test.cpp
          seq2seq_test.cpp sequence_test.cpp token_tasks_test.cpp
  LIBRARIES mezzo_workspace mezzo_metrics)
mezzo_add_test(
  runs
  SOURCES check_test.cpp folder_test.cpp report_test.cpp resume_test.cpp
  LIBRARIES mezzo_workspace)
foreach(suite adapters answers reading labels published)
  mezzo_add_test(${suite} SOURCES ${suite}_test.cpp LIBRARIES mezzo_workspace)
endforeach()
# The longest suites, so they start first.
set_tests_properties(command runs PROPERTIES COST 100)
