include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The installed files find each other wherever the prefix is moved, and LibTorch where it is now.
if(APPLE)
  set(origin @loader_path)
else()
  set(origin $ORIGIN)
endif()
set(binaries ${MEZZO_LIBRARIES})
if(NOT MEZZO_CORE_ONLY)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET mezzo_cli APPEND PROPERTY INSTALL_RPATH ${origin}/${bin_to_lib}
                                                ${origin}/../lib)
  set_property(TARGET mezzo APPEND PROPERTY INSTALL_RPATH ${origin})
  list(APPEND binaries mezzo_cli)
  install(TARGETS mezzo_cli)
endif()
# Built with that search path already: otherwise CMake reserves room for it with empty entries, and
# the loader reads those as the working directory.
set_target_properties(${binaries} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                                             BUILD_WITH_INSTALL_RPATH ON)

install(TARGETS ${MEZZO_LIBRARIES} mezzo_testing EXPORT mezzo_targets)
install(DIRECTORY include/mezzo TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/mezzo)
install(EXPORT mezzo_targets NAMESPACE mezzo:: FILE mezzoTargets.cmake DESTINATION ${package_dir})
configure_package_config_file(cmake/mezzoConfig.cmake.in package/mezzoConfig.cmake
                              INSTALL_DESTINATION ${package_dir} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(package/mezzoConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL AND LINUX AND NOT MEZZO_CORE_ONLY)
  include(cmake/Archive.cmake)
endif()
