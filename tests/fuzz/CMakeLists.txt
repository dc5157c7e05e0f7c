add_library(mezzo_fuzz_targets OBJECT targets.cpp)
mezzo_configure(mezzo_fuzz_targets)
target_compile_options(mezzo_fuzz_targets PRIVATE -O0)
target_link_libraries(mezzo_fuzz_targets PUBLIC mezzo_datasets mezzo_models mezzo_questions
                                                mezzo_tokenizers mezzo_test_support)

mezzo_add_test(parsers SOURCES properties_test.cpp LIBRARIES mezzo_fuzz_targets)

# Needs Clang and the flags of scripts/fuzz.
add_executable(mezzo_fuzzer EXCLUDE_FROM_ALL fuzzer.cpp)
mezzo_configure(mezzo_fuzzer)
target_link_libraries(mezzo_fuzzer PRIVATE mezzo_fuzz_targets)
target_link_options(mezzo_fuzzer PRIVATE -fsanitize=fuzzer)
