mezzo_add_component(
  metrics GLUE
  SOURCES answers.cpp bleu.cpp classification.cpp entities.cpp ranking.cpp regression.cpp sari.cpp
          words.cpp
  USES strings
  LIBRARIES mezzo_utf8proc)
