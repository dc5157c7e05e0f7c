# Writes every ```cpp block of README.md and docs/ into samples.cpp, in the working directory.
#
# A block's #include lines go to file scope. The rest of it is the body of a function, unless one of
# its lines starts with TEST or `int main`; then it stands in a namespace of its own, where main
# needs its `return`. All but a whole program may use the names in prelude.h. No block is skipped:
# C++ under any other fence is an error.

cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/markdown.cmake)

set(source "#include \"docs/prelude.h\"\n")
set(count 0)

# `start` is the number of the block's first line.
function(add_sample page start block)
  set(here "#line ${start} \"${page}\"")
  # Each half keeps all the line breaks, so that both count lines as the page does.
  string(REGEX REPLACE "\n *#include[^\n]*" "\n" code "${block}")
  string(REGEX REPLACE "(\n *#include[^\n]*|\n)[^\n]*" "\\1" includes "${block}")

  math(EXPR count "${count} + 1")
  string(APPEND source "${here}${includes}\n")
  if(code MATCHES "\nTEST")
    string(APPEND source "namespace samples::block_${count} {\n${here}${code}\n}\n")
  elseif(code MATCHES "\nint main")
    string(APPEND source "namespace program_${count} {\n${here}${code}\n}\n")
  else()
    string(APPEND source "namespace samples { void block_${count}() {\n${here}${code}\n} }\n")
  endif()
  return(PROPAGATE source count)
endfunction()

foreach(page IN LISTS pages)
  read_lines(${page} lines)
  set(number 0)
  set(start "")
  foreach(line IN LISTS lines)
    math(EXPR number "${number} + 1")
    string(TOLOWER "${line}" lower)
    if(start AND line MATCHES "^ *``` *$")
      add_sample(${page} ${start} "${block}")
      set(start "")
    elseif(start)
      string(APPEND block "\n${line}")
    elseif(line MATCHES "^ *```cpp *$")
      math(EXPR start "${number} + 1")
      set(block "")
    elseif(lower MATCHES "(```|~~~) *(c|cc|cpp|cxx|c\\+\\+)( |$)")
      message(FATAL_ERROR "${page}:${number}: open a block of C++ with ```cpp alone on its line")
    endif()
  endforeach()
  if(start)
    message(FATAL_ERROR "${page}:${start}: this block of C++ is not closed")
  endif()
endforeach()

unescape("${source}" source)
file(WRITE samples.cpp "${source}")
