mezzo_add_component(
  heads TORCH
  SOURCES sequence_classifier.cpp
  USES models)
