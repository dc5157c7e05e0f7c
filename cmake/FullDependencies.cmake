# What mezzo::mezzo and the command need beyond mezzo::core.

find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 2.3 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_package(ZLIB REQUIRED)
find_package(yaml-cpp 0.8 REQUIRED)

# Where GNU libiconv lies among the other libraries, as in conda, its header hides the C library's.
find_library(LIBICONV_LIBRARY iconv)
if(LIBICONV_LIBRARY)
  set(Iconv_IS_BUILT_IN OFF)
endif()
find_package(Iconv REQUIRED)

# Distributions ship utf8proc without its CMake package.
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
add_library(mezzo_utf8proc INTERFACE IMPORTED)
target_include_directories(mezzo_utf8proc INTERFACE ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(mezzo_utf8proc INTERFACE ${UTF8PROC_LIBRARY})

# And PCRE2 without its own.
find_path(PCRE2_INCLUDE_DIR pcre2.h REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
add_library(mezzo_pcre2 INTERFACE IMPORTED)
target_include_directories(mezzo_pcre2 INTERFACE ${PCRE2_INCLUDE_DIR})
target_link_libraries(mezzo_pcre2 INTERFACE ${PCRE2_LIBRARY})

# And zstd.
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
add_library(mezzo_zstd INTERFACE IMPORTED)
target_include_directories(mezzo_zstd INTERFACE ${ZSTD_INCLUDE_DIR})
target_link_libraries(mezzo_zstd INTERFACE ${ZSTD_LIBRARY})

# Only a SentencePiece built on the system's Protobuf has the header that describes spiece.model.
find_path(SENTENCEPIECE_INCLUDE_DIR sentencepiece_model.pb.h REQUIRED)
find_library(SENTENCEPIECE_LIBRARY sentencepiece REQUIRED)
add_library(mezzo_sentencepiece INTERFACE IMPORTED)
target_include_directories(mezzo_sentencepiece INTERFACE ${SENTENCEPIECE_INCLUDE_DIR})
target_link_libraries(mezzo_sentencepiece INTERFACE ${SENTENCEPIECE_LIBRARY})

# libzip's CMake package fails unless its command-line tools are installed too.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)
add_library(mezzo_libzip INTERFACE IMPORTED)
target_include_directories(mezzo_libzip INTERFACE ${LIBZIP_INCLUDE_DIR})
target_link_libraries(mezzo_libzip INTERFACE ${LIBZIP_LIBRARY})

# Only its header is used.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
add_library(mezzo_xxhash INTERFACE IMPORTED)
target_include_directories(mezzo_xxhash INTERFACE ${XXHASH_INCLUDE_DIR})

if(MEZZO_USE_ARROW)
  find_package(Parquet CONFIG QUIET)
endif()
if(NOT MEZZO_USE_ARROW OR NOT Parquet_FOUND OR Parquet_VERSION VERSION_LESS 21)
  set(Parquet_FOUND OFF)
  message(STATUS "Mezzo: building without Arrow 21 or later, so Parquet files are refused")
endif()

if(MEZZO_USE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 QUIET COMPONENTS CXX)
endif()
add_library(mezzo_mpi INTERFACE)
if(MPI_CXX_FOUND)
  # Its compile options hold -pthread, which would rule out the precompiled headers.
  target_link_libraries(mezzo_mpi INTERFACE $<LINK_ONLY:MPI::MPI_CXX>)
  target_include_directories(mezzo_mpi SYSTEM INTERFACE ${MPI_CXX_INCLUDE_DIRS})
  target_compile_definitions(mezzo_mpi INTERFACE ${MPI_CXX_COMPILE_DEFINITIONS})
else()
  message(STATUS "Mezzo: building without MPI, so the command runs as one process")
endif()
