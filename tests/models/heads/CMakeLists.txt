mezzo_add_test(
  heads TORCH
  SOURCES classifier_test.cpp retrieval_set_test.cpp retriever_test.cpp token_heads_test.cpp
  LIBRARIES mezzo_heads mezzo_amp)
