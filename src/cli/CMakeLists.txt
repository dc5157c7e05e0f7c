# These link no part of Mezzo: the command takes it from the libraries, and tests from components.
add_library(mezzo_flags STATIC command_line.cpp flag_set.cpp flags.cpp foreign_flags.cpp
                               json_arguments.cpp settle.cpp settle_data.cpp task_flags.cpp words.cpp)
mezzo_configure(mezzo_flags)
target_link_libraries(mezzo_flags PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(mezzo_flags PRIVATE MEZZO_VERSION="${PROJECT_VERSION}")
# It runs once, on a few words; optimizing CLI11 would only slow the build.
target_compile_options(mezzo_flags PRIVATE -O0)

add_library(mezzo_option_names OBJECT option_names.cpp)
mezzo_configure(mezzo_option_names)

add_library(mezzo_commands STATIC check_json.cpp commands.cpp launch.cpp)
if(MPI_CXX_FOUND)
  target_sources(mezzo_commands PRIVATE heartbeat.cpp)
endif()
mezzo_configure(mezzo_commands)
mezzo_use_torch(mezzo_commands)
target_compile_definitions(mezzo_commands PRIVATE MEZZO_WITH_MPI=$<BOOL:${MPI_CXX_FOUND}>)
target_link_libraries(mezzo_commands PRIVATE mezzo_mpi nlohmann_json::nlohmann_json)
set_target_properties(mezzo_flags mezzo_commands PROPERTIES ${MEZZO_UNITY_PROPERTIES})

add_executable(mezzo_cli main.cpp signals.cpp $<TARGET_OBJECTS:mezzo_base>)
mezzo_configure(mezzo_cli)
target_link_libraries(mezzo_cli PRIVATE mezzo_flags mezzo_option_names mezzo_commands mezzo)
# MPI's flags put its folder first in the search path, and that may hold another LibTorch.
target_link_options(mezzo_cli PRIVATE LINKER:-rpath,${TORCH_INSTALL_PREFIX}/lib)
set_target_properties(mezzo_cli PROPERTIES OUTPUT_NAME mezzo)
