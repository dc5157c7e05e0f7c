# Reading the manual, for the scripts in this folder. Each is run with -DROOT=<the checkout>.

file(GLOB_RECURSE pages RELATIVE ${ROOT} ${ROOT}/docs/*.md)
list(PREPEND pages README.md)

# These four characters would split or join the items of a list, so others stand in for them.
string(ASCII 1 backslash)
string(ASCII 2 semicolon)
string(ASCII 3 open_bracket)
string(ASCII 4 close_bracket)

function(read_escaped page out)
  file(READ ${ROOT}/${page} text)
  string(REPLACE "\\" ${backslash} text "${text}")
  string(REPLACE ";" ${semicolon} text "${text}")
  string(REPLACE "[" ${open_bracket} text "${text}")
  string(REPLACE "]" ${close_bracket} text "${text}")
  set(${out} "${text}" PARENT_SCOPE)
endfunction()

function(unescape text out)
  string(REPLACE ${backslash} "\\" text "${text}")
  string(REPLACE ${semicolon} ";" text "${text}")
  string(REPLACE ${open_bracket} "[" text "${text}")
  string(REPLACE ${close_bracket} "]" text "${text}")
  set(${out} "${text}" PARENT_SCOPE)
endfunction()

# The list of a page's lines, escaped.
function(read_lines page out)
  read_escaped(${page} text)
  string(REPLACE "\n" ";" lines "${text}")
  set(${out} "${lines}" PARENT_SCOPE)
endfunction()

# A page without its blocks of code, escaped, with a line break before each line.
function(read_prose page out)
  read_lines(${page} lines)
  set(prose "")
  set(in_block OFF)
  foreach(line IN LISTS lines)
    if(line MATCHES "^ *```" AND in_block)
      set(in_block OFF)
    elseif(line MATCHES "^ *```")
      set(in_block ON)
    elseif(NOT in_block)
      string(APPEND prose "\n${line}")
    endif()
  endforeach()
  set(${out} "${prose}" PARENT_SCOPE)
endfunction()
