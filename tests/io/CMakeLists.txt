add_subdirectory(files)
add_subdirectory(text)
add_subdirectory(tokenizers)
