# Runs NAME.cmake, which uses this build's tools on the project in consumer/.
function(mezzo_add_consumer_test name)
  add_test(
    NAME package_${name}
    COMMAND
      ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DBUILD_DIR=${PROJECT_BINARY_DIR}
      -DCONFIG=$<CONFIG> -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/${name} -DGENERATOR=${CMAKE_GENERATOR}
      -DMAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} -DCOMPILER=${CMAKE_CXX_COMPILER}
      "-DPREFIX_PATH=${CMAKE_PREFIX_PATH}" -DCMAKE_OBJDUMP=${CMAKE_OBJDUMP}
      -P ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake)
endfunction()

if(MEZZO_INSTALL)
  mezzo_add_consumer_test(install_and_use)
endif()
mezzo_add_consumer_test(subproject)

# Never built: it puts the consumer in compile_commands.json, for clang-tidy and editors.
add_library(package_consumer OBJECT EXCLUDE_FROM_ALL consumer/layer_test.cpp consumer/main.cpp)
mezzo_configure(package_consumer)
mezzo_use_torch(package_consumer)
