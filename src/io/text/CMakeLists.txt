mezzo_add_component(
  text
  SOURCES cell.cpp
          column_choice.cpp
          column_finder.cpp
          column_profile.cpp
          delimited_table.cpp
          json_table.cpp
          labelled_texts.cpp
          row_splitter.cpp
          string_utils.cpp
          table.cpp
          table_layout.cpp
          text_file.cpp
          translations.cpp
  USES files log
  LIBRARIES nlohmann_json::nlohmann_json mezzo_utf8proc)
# Only the loops over every byte gain from full optimization.
set_source_files_properties(
  column_choice.cpp delimited_table.cpp json_table.cpp labelled_texts.cpp table.cpp table_layout.cpp
  text_file.cpp
  PROPERTIES COMPILE_OPTIONS "${MEZZO_GLUE_OPTIONS}")
