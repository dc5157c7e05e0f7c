mezzo_add_component(
  tokenizers GLUE
  SOURCES loading/bpe_forms.cpp
          loading/declared_tokens.cpp
          loading/json_document.cpp
          loading/loaded_tokenizer.cpp
          loading/read_decoder.cpp
          loading/read_model.cpp
          loading/read_normalizers.cpp
          loading/read_post_processor.cpp
          loading/read_pre_tokenizers.cpp
          loading/spiece_model.cpp
          loading/standard_form.cpp
          loading/tokenizer_class.cpp
          loading/tokenizer_files.cpp
          loading/unigram_forms.cpp
          loading/vocabulary.cpp
          loading/wordpiece_forms.cpp
          model_inputs.cpp
          tokenizer.cpp
  # These loop over every byte.
  HOT_SOURCES document.cpp
              models/bpe.cpp
              models/unigram.cpp
              models/wordpiece.cpp
              pipeline.cpp
              steps/added_tokens.cpp
              steps/bert_text.cpp
              steps/byte_level.cpp
              steps/character_map.cpp
              steps/decoders.cpp
              steps/frame.cpp
              steps/normalizers.cpp
              steps/pre_tokenizers.cpp
              text/character_edits.cpp
              text/characters.cpp
              text/pattern.cpp
  USES files log strings
  LIBRARIES nlohmann_json::nlohmann_json mezzo_pcre2 mezzo_sentencepiece mezzo_utf8proc)
# The assertions in SentencePiece's headers would need Protocol Buffers on the link line.
set_source_files_properties(loading/spiece_model.cpp PROPERTIES COMPILE_DEFINITIONS NDEBUG)
