mezzo_add_component(
  metrics GLUE
  SOURCES bleu.cpp classification.cpp entities.cpp ranking.cpp regression.cpp sari.cpp words.cpp
  USES text
  LIBRARIES mezzo_utf8proc)
