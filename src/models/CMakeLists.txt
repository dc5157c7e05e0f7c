mezzo_add_component(
  models TORCH
  SOURCES beam_search.cpp
          bert.cpp
          bert_config.cpp
          checkpoint.cpp
          config.cpp
          encoder.cpp
          family.cpp
          funnel.cpp
          funnel_config.cpp
          funnel_levels.cpp
          generation_config.cpp
          mobilebert.cpp
          mobilebert_config.cpp
          modules.cpp
          output_rows.cpp
          sequences.cpp
          t5.cpp
          t5_config.cpp
          t5_seq2seq.cpp
          t5_stack.cpp
          tensor_file.cpp
          token_rules.cpp
  USES nn files)

add_subdirectory(heads)
