mezzo_add_component(
  text GLUE
  SOURCES columns/column_advice.cpp
          columns/column_choice.cpp
          columns/column_finder.cpp
          labels/class_labels.cpp
          labels/scores.cpp
          labels/unlabelled.cpp
          readers/conll.cpp
          readers/conll_layout.cpp
          readers/labelled_texts.cpp
          readers/plain_texts.cpp
          readers/tagged_sentences.cpp
          readers/translations.cpp
          tables/cell.cpp
          tables/json_table.cpp
          tables/table.cpp
          tables/table_layout.cpp
  # These loop over every byte.
  HOT_SOURCES columns/column_profile.cpp tables/row_splitter.cpp tables/text_file.cpp
  USES files log strings
  LIBRARIES Iconv::Iconv nlohmann_json::nlohmann_json)
