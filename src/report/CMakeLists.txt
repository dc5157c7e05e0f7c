mezzo_add_component(
  report GLUE
  SOURCES axis.cpp class_tables.cpp html.cpp layer_picture.cpp numbers.cpp plot.cpp report.cpp
          run.cpp step_charts.cpp
  USES files strings
  LIBRARIES nlohmann_json::nlohmann_json)
