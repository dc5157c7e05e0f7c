mezzo_add_component(questions GLUE SOURCES ranked_pairs.cpp squad.cpp USES text)
