# Installs Mezzo, moves the prefix, then runs the command and builds a separate project against it.

function(run)
  execute_process(COMMAND ${ARGV} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(prefix ${SCRATCH}/moved)
file(REMOVE_RECURSE ${SCRATCH})
run(${CMAKE_COMMAND} --install ${BUILD_DIR} --config ${CONFIG} --prefix ${SCRATCH}/installed)
file(RENAME ${SCRATCH}/installed ${prefix})

# The build tree is still there, so running alone would not show a search path that leads into it.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${prefix}/bin/mezzo RESOLVED_DEPENDENCIES_VAR libraries
     PRE_INCLUDE_REGEXES mezzo PRE_EXCLUDE_REGEXES .)
foreach(library IN LISTS libraries)
  cmake_path(IS_PREFIX prefix ${library} NORMALIZE inside)
  if(NOT inside)
    message(FATAL_ERROR "The installed command loads ${library}")
  endif()
endforeach()
run(${prefix}/bin/mezzo info)

run(${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_LIST_DIR}/consumer ${SCRATCH}/consumer
    --build-generator ${GENERATOR} --build-makeprogram ${MAKE_PROGRAM}
    --build-options -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${COMPILER}
    --test-command consumer)
file(REMOVE_RECURSE ${SCRATCH})
