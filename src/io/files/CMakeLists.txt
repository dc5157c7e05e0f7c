mezzo_add_component(
  files
  SOURCES file.cpp
          json_file.cpp
          model_source.cpp
          safetensors.cpp
          status_line.cpp
          hub/cache.cpp
          hub/client.cpp
          hub/http.cpp
          hub/names.cpp
          hub/repository.cpp
          hub/settings.cpp
  USES log
  LIBRARIES nlohmann_json::nlohmann_json CURL::libcurl)
target_compile_options(mezzo_files PRIVATE ${MEZZO_GLUE_OPTIONS})
