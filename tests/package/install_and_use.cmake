# Installs Mezzo, moves the prefix, then trains with the command and with a separate project.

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

set(fixtures ${SOURCE_DIR}/tests/fixtures)
run(${prefix}/bin/mezzo train --task classification --model_name_or_path ${fixtures}/funnel_base
    --train_file ${fixtures}/examples/texts.csv --validation_file ${fixtures}/examples/texts.csv
    --fp16 --max_steps 60 --learning_rate 5e-3 --output_dir ${SCRATCH}/trained)
file(READ ${SCRATCH}/trained/eval_results.json results)
string(JSON accuracy GET "${results}" eval_accuracy)
if(NOT accuracy EQUAL 1)
  message(FATAL_ERROR "The installed command did not learn six texts: ${results}")
endif()

run(${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_LIST_DIR}/consumer ${SCRATCH}/consumer
    --build-generator ${GENERATOR} --build-makeprogram ${MAKE_PROGRAM}
    --build-options -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${COMPILER}
    --test-command ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error)
file(REMOVE_RECURSE ${SCRATCH})
