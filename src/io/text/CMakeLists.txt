mezzo_add_component(
  text GLUE
  SOURCES cell.cpp
          class_labels.cpp
          column_advice.cpp
          column_choice.cpp
          column_finder.cpp
          conll.cpp
          conll_layout.cpp
          json_table.cpp
          label_spelling.cpp
          labelled_texts.cpp
          plain_texts.cpp
          retrieval.cpp
          scores.cpp
          table.cpp
          table_layout.cpp
          tagged_sentences.cpp
          translations.cpp
          unlabelled.cpp
          written_list.cpp
  # These loop over every byte.
  HOT_SOURCES column_profile.cpp
              row_splitter.cpp
              string_utils.cpp
              text_file.cpp
  USES files log
  LIBRARIES Iconv::Iconv nlohmann_json::nlohmann_json mezzo_utf8proc)
