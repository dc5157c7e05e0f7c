# Holds src/ to the rules of docs/architecture.md.

cmake_minimum_required(VERSION 3.25)

# Reports each line of code in `files` that matches `pattern`. Comments do not count.
function(forbid rule pattern)
  foreach(file IN LISTS ARGN)
    file(READ ${ROOT}/${file} text)
    string(REGEX REPLACE "(^|\n| )//[^\n]*" "" text "${text}")
    if(text MATCHES "${pattern}")
      message(SEND_ERROR "${file} has ${CMAKE_MATCH_0}: ${rule}")
    endif()
  endforeach()
endfunction()

function(sources_in folder result)
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/${folder}/*.h ${ROOT}/${folder}/*.cpp)
  if(NOT files)
    message(FATAL_ERROR "${folder} has no sources")
  endif()
  set(${result} ${files} PARENT_SCOPE)
endfunction()

set(core "kernels|core|ops|amp|checks|nn")
foreach(folder io metrics models tasks report train)
  sources_in(src/${folder} files)
  forbid("libmezzo uses only the public headers of mezzo::core" "#include \"(${core})/[^\"]*" ${files})
endforeach()

sources_in(src/cli files)
forbid("the command uses only public headers"
       "#include \"(${core}|io|metrics|models|tasks|report|train)/[^\"]*" ${files})

sources_in(include files)
forbid("a public header includes only public ones" "#include \"([^m]|m[^e]|me[^z])[^\"]*" ${files})

sources_in(src library)
forbid("it crashes beside a PyTorch wheel; use remove_tree" "remove_all" ${library})
list(FILTER library EXCLUDE REGEX "^src/cli/")
set(outside_pages ${library})
list(FILTER outside_pages EXCLUDE REGEX "^src/report/(style|layer_picture|class_tables)")  # CSS variables.
forbid("only src/cli spells a flag" "[\"(]--[a-z_]+\"|\"--[a-z_]+|[a-ce-z,.:;] --[a-z_]+ [^=]" ${outside_pages})

# Tokenizers have names of their own, which are Transformers' classes.
list(FILTER library EXCLUDE REGEX "^src/io/tokenizers/")
file(GLOB families RELATIVE ${ROOT}/src/models LIST_DIRECTORIES ON ${ROOT}/src/models/*)
list(FILTER families EXCLUDE REGEX "\\.|^(common|generation|heads|loading)$")
foreach(family IN LISTS families)
  set(others ${library})
  list(FILTER others EXCLUDE REGEX "^src/models/${family}/")
  forbid("only its own folder knows a family" "\"${family}\"|models/${family}/|[^a-z]${family}::" ${others})
endforeach()
