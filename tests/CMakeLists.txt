find_package(GTest REQUIRED)

add_library(mezzo_test_support STATIC support/files.cpp)
mezzo_configure(mezzo_test_support)
target_include_directories(mezzo_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(mezzo_test_support PRIVATE MEZZO_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(mezzo_test_support PUBLIC GTest::gmock)

add_library(mezzo_test_pch OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
mezzo_configure(mezzo_test_pch)
target_link_libraries(mezzo_test_pch PRIVATE torch GTest::gmock)
target_compile_options(mezzo_test_pch PRIVATE -O0)
target_precompile_headers(mezzo_test_pch PRIVATE <torch/torch.h> <gmock/gmock.h>)

add_library(mezzo_as_flags OBJECT support/as_flags.cpp)
mezzo_configure(mezzo_as_flags)
target_compile_options(mezzo_as_flags PRIVATE -O0)
target_link_libraries(mezzo_as_flags PRIVATE GTest::gmock)

# mezzo_add_test(name [TORCH] [AS_FLAGS] [BUILD_ONLY] SOURCES ... LIBRARIES ...) builds
# tests/bin/<name>_test. With AS_FLAGS, messages name options as the command does.
function(mezzo_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "TORCH;AS_FLAGS;BUILD_ONLY" "" "SOURCES;LIBRARIES")
  set(target ${name}_test)
  add_executable(${target} ${arg_SOURCES})
  mezzo_configure(${target})
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES} mezzo_test_support GTest::gmock_main)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin
                                             ${MEZZO_UNITY_PROPERTIES})
  if(arg_AS_FLAGS)
    target_link_libraries(${target} PRIVATE mezzo_as_flags mezzo_option_names)
  endif()
  if(arg_TORCH)
    if(NOT mezzo::mezzo IN_LIST arg_LIBRARIES)
      target_link_libraries(${target} PRIVATE mezzo_checks)
    endif()
    target_compile_options(${target} PRIVATE -fPIC)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_precompile_headers(${target} REUSE_FROM mezzo_test_pch)
  endif()
  if(NOT arg_BUILD_ONLY)
    # One process a suite: loading LibTorch takes longer than most cases do.
    add_test(NAME ${name} COMMAND ${target} --gtest_brief=1)
  endif()
endfunction()

foreach(folder kernels core ops amp checks nn io fuzz metrics models tasks report train api cli
               processes gpu package layout docs)
  add_subdirectory(${folder})
endforeach()
