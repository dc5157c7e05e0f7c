mezzo_add_component(
  tokenizers
  SOURCES added_tokens.cpp
          bert_text.cpp
          character_map.cpp
          characters.cpp
          declared_tokens.cpp
          document.cpp
          json_document.cpp
          spiece_model.cpp
          tokenizer.cpp
          tokenizer_files.cpp
          unigram.cpp
          unigram_loader.cpp
          wordpiece.cpp
          wordpiece_loader.cpp
  USES files log text
  LIBRARIES nlohmann_json::nlohmann_json mezzo_sentencepiece mezzo_utf8proc)
# Only the loops over every byte gain from full optimization.
set_source_files_properties(
  declared_tokens.cpp json_document.cpp spiece_model.cpp tokenizer.cpp tokenizer_files.cpp
  unigram_loader.cpp wordpiece_loader.cpp
  PROPERTIES COMPILE_OPTIONS "${MEZZO_GLUE_OPTIONS}")
# The assertions in SentencePiece's headers would need Protocol Buffers on the link line.
set_source_files_properties(spiece_model.cpp PROPERTIES COMPILE_DEFINITIONS NDEBUG)
