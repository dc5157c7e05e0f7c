# These see only the public headers and the shared libraries, as a user's program does.
mezzo_add_test(
  api TORCH
  SOURCES family_test.cpp trainer_test.cpp
  LIBRARIES mezzo::mezzo nlohmann_json::nlohmann_json)
