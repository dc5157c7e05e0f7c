# Configures a project that adds Mezzo with FetchContent, and checks that Mezzo leaves it alone.
# Building it would compile the whole library again.

file(REMOVE_RECURSE ${SCRATCH})
execute_process(
  COMMAND
    ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/consumer -B ${SCRATCH} -G ${GENERATOR}
    -DCMAKE_MAKE_PROGRAM=${MAKE_PROGRAM} -DCMAKE_CXX_COMPILER=${COMPILER}
    "-DCMAKE_PREFIX_PATH=${PREFIX_PATH}" -DCMAKE_BUILD_TYPE= -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    -DMEZZO_REPOSITORY=unused -DFETCHCONTENT_SOURCE_DIR_MEZZO=${SOURCE_DIR}
  COMMAND_ERROR_IS_FATAL ANY)

# Mezzo's kernels are optimized, and the parent's code has the flags that it chose: none.
file(STRINGS ${SCRATCH}/compile_commands.json kernel REGEX "command.*kernels/cpu/softmax.cpp")
file(STRINGS ${SCRATCH}/compile_commands.json parent REGEX "command.*consumer/main.cpp")
if(NOT kernel MATCHES " -O3 ")
  message(SEND_ERROR "A kernel is compiled with ${kernel}")
endif()
if(NOT parent OR parent MATCHES " -(O[0-9]|Wall|DNDEBUG) ")
  message(SEND_ERROR "The parent is compiled with ${parent}")
endif()

foreach(stray CPackConfig.cmake _deps/mezzo-build/tests _deps/mezzo-build/examples)
  if(EXISTS ${SCRATCH}/${stray})
    message(SEND_ERROR "The parent's build has ${stray}")
  endif()
endforeach()

# With mezzo::core alone, none of the other dependencies is looked for.
execute_process(
  COMMAND
    ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/consumer -B ${SCRATCH}/core -G ${GENERATOR}
    -DCMAKE_MAKE_PROGRAM=${MAKE_PROGRAM} -DCMAKE_CXX_COMPILER=${COMPILER}
    "-DCMAKE_PREFIX_PATH=${PREFIX_PATH}" -DMEZZO_CORE_ONLY=ON -DMEZZO_REPOSITORY=unused
    -DFETCHCONTENT_SOURCE_DIR_MEZZO=${SOURCE_DIR}
  COMMAND_ERROR_IS_FATAL ANY)
file(STRINGS ${SCRATCH}/core/CMakeCache.txt sought
     REGEX "^(CURL|SENTENCEPIECE|LIBZIP|MPI|UTF8PROC|PCRE2|Iconv|CLI11|nlohmann_json)_")
if(sought)
  message(SEND_ERROR "mezzo::core looks for ${sought}")
endif()

# Nothing is built, so a rule that installs a target fails.
execute_process(COMMAND ${CMAKE_COMMAND} --install ${SCRATCH} --prefix ${SCRATCH}/installed
                RESULT_VARIABLE failed)
if(failed OR EXISTS ${SCRATCH}/installed)
  message(SEND_ERROR "Installing the parent installs Mezzo")
endif()
file(REMOVE_RECURSE ${SCRATCH})
