# Fails for each message that docs/troubleshooting.md quotes and the source no longer has.
#
# A message is a span of code in a table's first column, with ... for whatever varies. Each piece
# between those must occur in src/, include/, scripts/ or cmake/, where a string may be split over
# lines.

cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/markdown.cmake)

set(page docs/troubleshooting.md)

set(source "")
file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/src/* ${ROOT}/include/* ${ROOT}/cmake/*)
file(GLOB scripts RELATIVE ${ROOT} LIST_DIRECTORIES OFF ${ROOT}/scripts/*)
foreach(file IN LISTS files scripts)
  read_escaped(${file} text)
  string(REGEX REPLACE "\"\n *\"" "" text "${text}")
  string(REPLACE "${backslash}\"" "\"" text "${text}")
  # As the command spells the options in a message.
  string(REGEX REPLACE "@precision=" "--" text "${text}")
  string(REGEX REPLACE "@([a-z_]+)=" "--\\1 " text "${text}")
  string(REGEX REPLACE "@([a-z])" "--\\1" text "${text}")
  string(APPEND source "${text}")
endforeach()

read_prose(${page} prose)
string(REGEX MATCHALL "\n\\|[^|\n]*" cells "${prose}")
string(REGEX MATCHALL "`[^`]+`" messages "${cells}")
string(REPLACE "`" "" messages "${messages}")
string(REPLACE "..." ";" pieces "${messages}")
list(TRANSFORM pieces STRIP)
list(REMOVE_ITEM pieces "")
if(NOT pieces)
  message(FATAL_ERROR "${page}: found no message to check")
endif()

foreach(piece IN LISTS pieces)
  string(FIND "${source}" "${piece}" place)
  if(place EQUAL -1)
    unescape("${piece}" piece)
    message(SEND_ERROR "${page}: the source no longer says: ${piece}")
  endif()
endforeach()
list(LENGTH messages count)
message(STATUS "checked ${count} messages")
