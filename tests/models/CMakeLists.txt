mezzo_add_test(
  models TORCH
  SOURCES bert_test.cpp checkpoint_test.cpp families_test.cpp memory_test.cpp range_test.cpp
          seq2seq_test.cpp
  LIBRARIES mezzo_heads mezzo_amp)

add_subdirectory(heads)
