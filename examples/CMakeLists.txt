foreach(example classify demo long_documents ner own_module retrieval rotary_encoder translate)
  add_executable(${example} ${example}.cpp)
  mezzo_configure(${example})
  mezzo_use_torch(${example})
  target_link_libraries(${example} PRIVATE mezzo::mezzo)
endforeach()

if(NOT MEZZO_BUILD_TESTS)
  return()
endif()

find_package(GTest REQUIRED)
add_executable(catch_a_bug catch_a_bug.cpp)
mezzo_configure(catch_a_bug)
mezzo_use_torch(catch_a_bug)
target_link_libraries(catch_a_bug PRIVATE mezzo::testing GTest::gtest_main)
add_test(NAME example_catch_a_bug COMMAND catch_a_bug)

# Each exits with an error unless it learnt its task. tests/package runs rotary_encoder.
foreach(example demo own_module)
  add_test(NAME example_${example} COMMAND ${example})
endforeach()

# Runs a trainer on a model and a file of tests/fixtures. Its output must match `expected`.
function(mezzo_test_trainer example expected model file)
  set(fixtures ${PROJECT_SOURCE_DIR}/tests/fixtures)
  add_test(NAME example_${example} COMMAND ${example} ${fixtures}/${model}
                                           ${fixtures}/examples/${file} ${fixtures}/examples/${file} ${ARGN})
  set_tests_properties(example_${example} PROPERTIES PASS_REGULAR_EXPRESSION ${expected})
endfunction()

mezzo_test_trainer(classify "accuracy: 1" funnel_base texts.csv 60 5e-3)
mezzo_test_trainer(long_documents "macro F1: 1" bert_gelu documents.jsonl 100 3e-3)
mezzo_test_trainer(ner "F1: 1" mobilebert sentences.conll 100 5e-3)
mezzo_test_trainer(retrieval "step 3/3.*nDCG@10: 1.0000" bert_gelu queries.csv)
mezzo_test_trainer(translate "BLEU: 100.00.SARI: 100.00" mt5 translations.csv 150 2e-2)
