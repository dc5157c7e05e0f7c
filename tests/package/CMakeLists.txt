add_test(
  NAME package
  COMMAND
    ${CMAKE_COMMAND} -DBUILD_DIR=${PROJECT_BINARY_DIR} -DCONFIG=$<CONFIG>
    -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/scratch -DGENERATOR=${CMAKE_GENERATOR}
    -DMAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} -DCOMPILER=${CMAKE_CXX_COMPILER}
    -DCMAKE_OBJDUMP=${CMAKE_OBJDUMP} -P ${CMAKE_CURRENT_SOURCE_DIR}/install_and_use.cmake)

# Never built: it puts the consumer in compile_commands.json, for clang-tidy and editors.
add_library(package_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp)
mezzo_configure(package_consumer)
mezzo_use_torch(package_consumer)
