# mezzo::core needs none of the full library's dependencies, and both export only what the public
# headers declare.

cmake_minimum_required(VERSION 3.25)

execute_process(COMMAND ${READELF} --dynamic ${CORE} OUTPUT_VARIABLE needed COMMAND_ERROR_IS_FATAL ANY)
if(NOT needed MATCHES "libtorch" OR needed MATCHES "lib(curl|sentencepiece|zip|mpi|utf8proc|pcre2-8|iconv)\\.")
  message(SEND_ERROR "mezzo::core links:\n${needed}")
endif()

file(GLOB_RECURSE headers ${ROOT}/include/*.h)
set(public "")
foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(REGEX REPLACE "//[^\n]*|MEZZO_PRIVATE [A-Za-z]+" "" text "${text}")
  string(APPEND public "${text}")
endforeach()

foreach(library ${CORE} ${FULL})
  execute_process(COMMAND ${NM} --dynamic --defined-only --demangle ${library}
                  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  # The qualified name of each, without its arguments.
  string(REGEX REPLACE "[(<[][^\n]*" "" symbols "${symbols}")
  string(REGEX MATCHALL "[^ \n]+\n" names "${symbols}")
  list(TRANSFORM names STRIP)
  list(REMOVE_DUPLICATES names)
  if(NOT names MATCHES "mezzo::")
    message(SEND_ERROR "${library} exports nothing")
  endif()
  foreach(name IN LISTS names)
    string(REGEX MATCHALL "[A-Za-z_0-9]+" parts "${name}")
    foreach(part IN LISTS parts)
      if(NOT public MATCHES "(namespace|class|struct|MEZZO_PUBLIC) ${part}[ \n]|[ *&]${part} ?[(=]")
        message(SEND_ERROR "${library} exports ${name}")
        break()
      endif()
    endforeach()
  endforeach()
endforeach()
