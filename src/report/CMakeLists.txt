mezzo_add_component(
  report
  SOURCES axis.cpp html.cpp layer_picture.cpp numbers.cpp plot.cpp report.cpp run.cpp
          step_charts.cpp
  USES files text
  LIBRARIES nlohmann_json::nlohmann_json)
target_compile_options(mezzo_report PRIVATE ${MEZZO_GLUE_OPTIONS})
# Apart, each of these small files would spend its time on <format>.
set_target_properties(mezzo_report PROPERTIES ${MEZZO_UNITY_PROPERTIES})
