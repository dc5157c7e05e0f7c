add_subdirectory(files)
add_subdirectory(strings)
add_subdirectory(text)
add_subdirectory(tokenizers)
