add_subdirectory(files)
add_subdirectory(text)
add_subdirectory(tokenizers)

mezzo_add_test(limits SOURCES limits_test.cpp LIBRARIES mezzo_questions mezzo_tokenizers)
