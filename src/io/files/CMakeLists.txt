mezzo_add_component(
  files GLUE
  SOURCES dtype.cpp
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
          hub/http.cpp
          hub/names.cpp
          hub/repository.cpp
          hub/settings.cpp
          pytorch/bin_reader.cpp
          pytorch/pickle.cpp
          pytorch/state_dict.cpp
          pytorch/zip_archive.cpp
  USES log
  LIBRARIES nlohmann_json::nlohmann_json CURL::libcurl mezzo_libzip)
