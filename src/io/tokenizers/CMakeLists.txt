mezzo_add_component(
  tokenizers GLUE
  SOURCES declared_tokens.cpp
          json_document.cpp
          model_inputs.cpp
          spiece_model.cpp
          tokenizer.cpp
          tokenizer_files.cpp
          unigram_loader.cpp
          wordpiece_loader.cpp
  # These loop over every byte.
  HOT_SOURCES added_tokens.cpp
              bert_text.cpp
              character_map.cpp
              characters.cpp
              document.cpp
              unigram.cpp
              wordpiece.cpp
  USES files log strings
  LIBRARIES nlohmann_json::nlohmann_json mezzo_sentencepiece mezzo_utf8proc)
# The assertions in SentencePiece's headers would need Protocol Buffers on the link line.
set_source_files_properties(spiece_model.cpp PROPERTIES COMPILE_DEFINITIONS NDEBUG)
