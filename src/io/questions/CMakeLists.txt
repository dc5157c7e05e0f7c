mezzo_add_component(questions GLUE SOURCES ranked_pairs.cpp retrieval.cpp squad.cpp USES text)
