mezzo_add_component(
  heads TORCH
  SOURCES classifier_head.cpp
          contrastive_loss.cpp
          document_encoder.cpp
          gradient_cache.cpp
          hierarchical_classifier.cpp
          masked_language_model.cpp
          masking.cpp
          passage_search.cpp
          problem_loss.cpp
          retrieval_set.cpp
          retriever.cpp
          sentence_modules.cpp
          sequence_classifier.cpp
          token_classifier.cpp
          word_windows.cpp
  USES models text tokenizers)
