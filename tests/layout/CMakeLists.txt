add_test(NAME layout_sources COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P
                                     ${CMAKE_CURRENT_SOURCE_DIR}/check_sources.cmake)
if(LINUX)
  add_test(
    NAME layout_libraries
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DNM=${CMAKE_NM} -DREADELF=${CMAKE_READELF}
            -DCORE=$<TARGET_FILE:mezzo::core> -DFULL=$<TARGET_FILE:mezzo::mezzo> -P
            ${CMAKE_CURRENT_SOURCE_DIR}/check_libraries.cmake)
endif()
