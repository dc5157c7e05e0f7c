mezzo_add_component(
  heads TORCH
  SOURCES classifier_head.cpp
          document_encoder.cpp
          hierarchical_classifier.cpp
          problem_loss.cpp
          sequence_classifier.cpp
  USES models)
