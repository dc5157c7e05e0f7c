cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

set(MEZZO_REPOSITORY "" CACHE STRING "The git URL to build Mezzo from, if it is not installed")
set(MEZZO_TAG main CACHE STRING "The branch, tag or commit to build")

if(MEZZO_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(mezzo GIT_REPOSITORY ${MEZZO_REPOSITORY} GIT_TAG ${MEZZO_TAG})
  FetchContent_MakeAvailable(mezzo)
  find_package(GTest REQUIRED)
else()
  find_package(mezzo 0.1 REQUIRED COMPONENTS testing)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE mezzo::core)

add_executable(layer_test layer_test.cpp)
target_link_libraries(layer_test PRIVATE mezzo::testing GTest::gtest_main)

enable_testing()
add_test(NAME consumer COMMAND consumer)
add_test(NAME layer_test COMMAND layer_test)

if(NOT MEZZO_CORE_ONLY)
  add_executable(rotary_encoder ../../../examples/rotary_encoder.cpp)
  target_link_libraries(rotary_encoder PRIVATE mezzo::mezzo)
  add_test(NAME kill_and_resume COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/kill_and_resume.sh
                                        $<TARGET_FILE:rotary_encoder>)
endif()
