mezzo_add_component(questions GLUE SOURCES qrels.cpp ranked_pairs.cpp retrieval.cpp squad.cpp USES text)
