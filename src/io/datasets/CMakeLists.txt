mezzo_add_component(
  datasets GLUE
  SOURCES card.cpp dataset.cpp split_files.cpp
  USES files strings
  LIBRARIES yaml-cpp::yaml-cpp)
