mezzo_add_test(
  models TORCH
  SOURCES bert_test.cpp checkpoint_test.cpp
  LIBRARIES mezzo_models mezzo_amp)
