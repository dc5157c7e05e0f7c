mezzo_add_test(flags SOURCES command_line_test.cpp LIBRARIES mezzo_flags)

mezzo_add_test(
  command
  SOURCES process.cpp evaluation_test.cpp failure_test.cpp families_test.cpp retrieval_test.cpp
          run_test.cpp seq2seq_test.cpp sequence_test.cpp token_tasks_test.cpp
  LIBRARIES mezzo_files mezzo_metrics)
add_dependencies(command_test mezzo_cli)
target_compile_definitions(command_test PRIVATE MEZZO_COMMAND="$<TARGET_FILE:mezzo_cli>")
# The longest suite, so it starts first.
set_tests_properties(command PROPERTIES COST 100)
