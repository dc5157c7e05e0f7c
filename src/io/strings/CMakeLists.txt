mezzo_add_component(
  strings GLUE
  SOURCES label_spelling.cpp written_list.cpp
  HOT_SOURCES string_utils.cpp word_splitting.cpp
  USES log
  LIBRARIES mezzo_utf8proc)
