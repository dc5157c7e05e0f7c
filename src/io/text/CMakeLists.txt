mezzo_add_component(
  text
  SOURCES cell.cpp
          class_labels.cpp
          column_choice.cpp
          column_finder.cpp
          column_profile.cpp
          conll.cpp
          conll_layout.cpp
          delimited_table.cpp
          encoding.cpp
          json_table.cpp
          labelled_texts.cpp
          plain_texts.cpp
          record_meter.cpp
          retrieval.cpp
          row_splitter.cpp
          scores.cpp
          string_utils.cpp
          table.cpp
          table_layout.cpp
          tagged_sentences.cpp
          text_file.cpp
          translations.cpp
          written_list.cpp
  USES files log
  LIBRARIES nlohmann_json::nlohmann_json mezzo_utf8proc)
# Only the loops over every byte gain from full optimization.
set_source_files_properties(
  cell.cpp class_labels.cpp column_choice.cpp column_finder.cpp conll.cpp conll_layout.cpp
  delimited_table.cpp encoding.cpp json_table.cpp labelled_texts.cpp plain_texts.cpp retrieval.cpp
  scores.cpp table.cpp table_layout.cpp tagged_sentences.cpp text_file.cpp translations.cpp
  written_list.cpp
  PROPERTIES COMPILE_OPTIONS "${MEZZO_GLUE_OPTIONS}")
