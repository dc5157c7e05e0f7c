mezzo_add_test(text AS_FLAGS SOURCES labelled_texts_test.cpp records_test.cpp
               LIBRARIES mezzo_questions)
