mezzo_add_component(
  tokenizers GLUE
  SOURCES loading/declared_tokens.cpp
          loading/json_document.cpp
          model_inputs.cpp
          loading/spiece_model.cpp
          tokenizer.cpp
          loading/tokenizer_files.cpp
          loading/unigram_loader.cpp
          loading/wordpiece_loader.cpp
  # These loop over every byte.
  HOT_SOURCES steps/added_tokens.cpp
              steps/bert_text.cpp
              steps/character_map.cpp
              text/characters.cpp
              document.cpp
              models/unigram.cpp
              models/wordpiece.cpp
  USES files log strings
  LIBRARIES nlohmann_json::nlohmann_json mezzo_sentencepiece mezzo_utf8proc)
# The assertions in SentencePiece's headers would need Protocol Buffers on the link line.
set_source_files_properties(loading/spiece_model.cpp PROPERTIES COMPILE_DEFINITIONS NDEBUG)
