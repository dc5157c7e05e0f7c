mezzo_add_test(
  amp TORCH
  SOURCES fault_test.cpp layers_test.cpp rules_test.cpp scaling_test.cpp state_test.cpp update_test.cpp
  LIBRARIES mezzo_amp mezzo_models nlohmann_json::nlohmann_json)
