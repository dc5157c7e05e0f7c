mezzo_add_component(
  metrics
  SOURCES bleu.cpp classification.cpp entities.cpp ranking.cpp regression.cpp sari.cpp words.cpp
  USES text log
  LIBRARIES mezzo_utf8proc)
target_compile_options(mezzo_metrics PRIVATE ${MEZZO_GLUE_OPTIONS})
