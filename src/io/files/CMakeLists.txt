mezzo_add_component(
  files GLUE
  SOURCES byte_stream.cpp
          dtype.cpp
          file.cpp
          folders.cpp
          json_file.cpp
          model_folder.cpp
          model_source.cpp
          read_tap.cpp
          safetensors.cpp
          status_line.cpp
          weight_files.cpp
          hub/cache.cpp
          hub/client.cpp
          hub/digest.cpp
          hub/http.cpp
          hub/names.cpp
          hub/replies.cpp
          hub/repository.cpp
          hub/settings.cpp
          pytorch/bin_reader.cpp
          pytorch/pickle.cpp
          pytorch/state_dict.cpp
          pytorch/zip_archive.cpp
  HOT_SOURCES checksum.cpp
  USES log
  LIBRARIES nlohmann_json::nlohmann_json CURL::libcurl OpenSSL::Crypto ZLIB::ZLIB mezzo_libzip
            mezzo_xxhash mezzo_zstd)
