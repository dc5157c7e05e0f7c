mezzo_add_component(
  models TORCH
  SOURCES encoder.cpp
          common/distance_buckets.cpp
          common/output_rows.cpp
          common/sequences.cpp
          common/standard_config.cpp
          common/transforms.cpp
          generation/beam_search.cpp
          generation/generation_config.cpp
          generation/seq2seq.cpp
          generation/token_rules.cpp
          loading/config.cpp
          loading/families.cpp
          loading/stored_adapter.cpp
          loading/stored_model.cpp
          loading/tensor_file.cpp
  USES nn files
  LIBRARIES mezzo_xxhash)

mezzo_add_component(
  heads TORCH
  SOURCES heads/adapter.cpp
          heads/answers/answer_finder.cpp
          heads/answers/answer_windows.cpp
          heads/classifiers/classifier_head.cpp
          heads/classifiers/document_encoder.cpp
          heads/classifiers/hierarchical_classifier.cpp
          heads/classifiers/problem_loss.cpp
          heads/classifiers/sequence_classifier.cpp
          heads/classifiers/token_classifier.cpp
          heads/classifiers/word_windows.cpp
          heads/masked_lm/masked_language_model.cpp
          heads/masked_lm/masking.cpp
          heads/retrieval/contrastive_loss.cpp
          heads/retrieval/passage_search.cpp
          heads/retrieval/retrieval_set.cpp
          heads/retrieval/retriever.cpp
          heads/retrieval/sentence_modules.cpp
  USES models questions tokenizers)

# Every other folder is a family, which registers itself.
file(GLOB families CONFIGURE_DEPENDS */*.cpp)
list(FILTER families EXCLUDE REGEX "/(common|generation|heads|loading)/[^/]*$")
mezzo_add_component(families TORCH SOURCES ${families})
# Nothing refers to one, so a linker would leave it in its archive.
target_link_libraries(mezzo_models INTERFACE $<TARGET_OBJECTS:mezzo_families>)
