# Apart from the executable, so that tests parse flags without loading LibTorch.
add_library(mezzo_flags STATIC command_line.cpp flag_set.cpp flags.cpp foreign_flags.cpp
                               settle.cpp words.cpp)
mezzo_configure(mezzo_flags)
target_link_libraries(mezzo_flags PRIVATE mezzo_log CLI11::CLI11)
target_compile_definitions(mezzo_flags PRIVATE MEZZO_VERSION="${PROJECT_VERSION}")
# It runs once, on a few words; optimizing CLI11 would only slow the build.
target_compile_options(mezzo_flags PRIVATE -O0)
set_target_properties(mezzo_flags PROPERTIES ${MEZZO_UNITY_PROPERTIES})

add_library(mezzo_launch OBJECT launch.cpp)
mezzo_configure(mezzo_launch)
mezzo_use_torch(mezzo_launch)
target_compile_definitions(mezzo_launch PRIVATE MEZZO_WITH_MPI=$<BOOL:${MPI_CXX_FOUND}>)
target_link_libraries(mezzo_launch PUBLIC mezzo_mpi)

add_executable(mezzo_cli main.cpp signals.cpp)
mezzo_configure(mezzo_cli)
target_link_libraries(mezzo_cli PRIVATE mezzo_flags mezzo_launch mezzo)
# MPI's flags put its folder first in the search path, and that may hold another LibTorch.
target_link_options(mezzo_cli PRIVATE LINKER:-rpath,${TORCH_INSTALL_PREFIX}/lib)
set_target_properties(mezzo_cli PROPERTIES OUTPUT_NAME mezzo)
