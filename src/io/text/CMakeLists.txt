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
          labelled_texts.cpp
          plain_texts.cpp
          retrieval.cpp
          scores.cpp
          table.cpp
          table_layout.cpp
          tagged_sentences.cpp
          translations.cpp
          unlabelled.cpp
  # These loop over every byte.
  HOT_SOURCES column_profile.cpp
              row_splitter.cpp
              text_file.cpp
  USES files log strings
  LIBRARIES Iconv::Iconv nlohmann_json::nlohmann_json)
