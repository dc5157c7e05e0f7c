# Each folder of src/ is a static component, which tests link. Each library is a union of them.

# Warnings and private include paths for any target of this project.
function(mezzo_configure target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include
                                               ${PROJECT_SOURCE_DIR}/src)
  set(warnings -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  set(cuda_warnings -Wno-deprecated-gpu-targets)
  if(MEZZO_WERROR)
    list(APPEND warnings -Werror)
    list(APPEND cuda_warnings --Werror=all-warnings)
  endif()
  list(JOIN warnings , for_host)
  target_compile_options(
    ${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>"
                      "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_warnings};-Xcompiler=${for_host}>")
endfunction()

# Code that only arranges calls to LibTorch and the kernels gains nothing from -O3 but build time.
set(MEZZO_GLUE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)

# GCC spends seconds a file on <format> and JSON, and even with precompiled headers, ten on LibTorch.
set(MEZZO_UNITY_PROPERTIES UNITY_BUILD ${MEZZO_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
add_library(mezzo_pch OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
mezzo_configure(mezzo_pch)
target_link_libraries(mezzo_pch PRIVATE torch)
target_compile_options(mezzo_pch PRIVATE ${MEZZO_GLUE_OPTIONS})
target_precompile_headers(mezzo_pch PRIVATE <torch/nn/cloneable.h> <torch/nn/pimpl.h>
                          <torch/csrc/autograd/custom_function.h>)

# Gives a target LibTorch and its precompiled headers.
function(mezzo_use_torch target)
  target_link_libraries(${target} PUBLIC torch)
  target_compile_options(${target} PRIVATE ${MEZZO_GLUE_OPTIONS} -fPIC)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_precompile_headers(${target} REUSE_FROM mezzo_pch)
endfunction()

# mezzo_add_component(name [TORCH | GLUE] SOURCES ... [HOT_SOURCES ...] [USES components...]
#                     [LIBRARIES targets...])
# With either word the sources are one unit, built as glue. Hot ones are apart, and fully optimized.
function(mezzo_add_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "TORCH;GLUE" "" "SOURCES;HOT_SOURCES;USES;LIBRARIES")
  add_library(mezzo_${name} STATIC ${arg_SOURCES} ${arg_HOT_SOURCES})
  mezzo_configure(mezzo_${name})
  list(TRANSFORM arg_USES PREPEND mezzo_)
  target_link_libraries(mezzo_${name} PUBLIC ${arg_USES} ${arg_LIBRARIES})
  if(arg_TORCH)
    mezzo_use_torch(mezzo_${name})
  elseif(arg_GLUE)
    target_compile_options(mezzo_${name} PRIVATE ${MEZZO_GLUE_OPTIONS})
  endif()
  if(arg_TORCH OR arg_GLUE)
    set_target_properties(mezzo_${name} PROPERTIES ${MEZZO_UNITY_PROPERTIES})
  endif()
  if(arg_HOT_SOURCES)
    set_source_files_properties(${arg_HOT_SOURCES} PROPERTIES COMPILE_OPTIONS
                                                              $<$<NOT:$<CONFIG:Debug>>:-O3>)
  endif()
  set_property(GLOBAL APPEND PROPERTY MEZZO_COMPONENTS mezzo_${name})
  set_property(GLOBAL APPEND PROPERTY MEZZO_DEPENDENCIES ${arg_LIBRARIES})
endfunction()

# Makes mezzo::<name>, in lib<file>.so, from the components that were added since the last call.
# It links none of the others, so a use of what they do not export fails here.
function(mezzo_add_library target file name)
  get_property(components GLOBAL PROPERTY MEZZO_COMPONENTS)
  get_property(dependencies GLOBAL PROPERTY MEZZO_DEPENDENCIES)
  set_property(GLOBAL PROPERTY MEZZO_COMPONENTS mezzo_base)
  set_property(GLOBAL PROPERTY MEZZO_DEPENDENCIES)
  add_library(${target} SHARED ${PROJECT_BINARY_DIR}/empty.cpp)
  add_library(mezzo::${name} ALIAS ${target})
  foreach(component IN LISTS components)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${component}>)
  endforeach()
  list(REMOVE_DUPLICATES dependencies)
  target_link_libraries(${target} PUBLIC torch PRIVATE ${dependencies})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:include>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} EXPORT_NAME ${name}
                                             VERSION ${PROJECT_VERSION}
                                             SOVERSION ${PROJECT_VERSION_MAJOR})
  if(LINUX)
    target_link_options(${target} PRIVATE LINKER:--no-undefined
                        LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  endif()
  set(MEZZO_LIBRARIES ${MEZZO_LIBRARIES} ${target} PARENT_SCOPE)
endfunction()

# A project may find GoogleTest in its tests' folder alone, out of this target's sight. Its tests
# then get GoogleTest through the GTest::gtest_main that they link.
function(mezzo_add_testing_target)
  add_library(mezzo_testing INTERFACE)
  add_library(mezzo::testing ALIAS mezzo_testing)
  target_link_libraries(mezzo_testing INTERFACE ${MEZZO_LIBRARIES}
                                                $<TARGET_NAME_IF_EXISTS:GTest::gtest>)
  set_target_properties(mezzo_testing PROPERTIES EXPORT_NAME testing)
endfunction()
