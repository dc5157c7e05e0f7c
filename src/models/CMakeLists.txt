mezzo_add_component(
  models TORCH
  SOURCES bert.cpp
          bert_config.cpp
          checkpoint.cpp
          config.cpp
          encoder.cpp
          family.cpp
          modules.cpp
          sequence_classifier.cpp
          sequences.cpp
  USES nn files)
