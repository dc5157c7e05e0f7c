# Apart, since Arrow's headers are slow to compile.
if(Parquet_FOUND)
  mezzo_add_component(parquet GLUE SOURCES tables/parquet_table.cpp USES files strings
                      LIBRARIES Parquet::parquet_shared)
else()
  mezzo_add_component(parquet GLUE SOURCES tables/no_parquet.cpp USES files)
endif()
target_link_libraries(mezzo_parquet PRIVATE Iconv::Iconv)

mezzo_add_component(
  text GLUE
  SOURCES columns/column_advice.cpp
          columns/column_choice.cpp
          columns/column_finder.cpp
          labels/class_labels.cpp
          labels/scores.cpp
          labels/stated_classes.cpp
          labels/unlabelled.cpp
          readers/conll.cpp
          readers/conll_layout.cpp
          readers/labelled_texts.cpp
          readers/plain_texts.cpp
          readers/tagged_sentences.cpp
          readers/translations.cpp
          streams/shards.cpp
          tables/cell.cpp
          tables/delimited_table.cpp
          tables/json_table.cpp
          tables/line_tables.cpp
          tables/table.cpp
          tables/table_layout.cpp
          tables/table_reader.cpp
  # These loop over every byte.
  HOT_SOURCES columns/column_profile.cpp streams/decoder.cpp streams/text_stream.cpp
              tables/row_splitter.cpp
  USES files log parquet strings
  LIBRARIES Iconv::Iconv nlohmann_json::nlohmann_json)
