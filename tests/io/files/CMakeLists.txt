mezzo_add_test(
  files
  SOURCES file_test.cpp hub_test.cpp log_test.cpp mock_server.cpp model_source_test.cpp
          safetensors_test.cpp status_line_test.cpp weight_files_test.cpp
  LIBRARIES mezzo_files)
