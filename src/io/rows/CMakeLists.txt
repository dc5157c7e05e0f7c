mezzo_add_component(rows SOURCES row_cache.cpp row_file.cpp USES files LIBRARIES ${CMAKE_DL_LIBS})
