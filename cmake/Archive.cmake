# CPack's archive: the command and every library that it loads, for a machine with only glibc.

set(archive_only COMPONENT archive EXCLUDE_FROM_ALL)
install(PROGRAMS cmake/archive/launcher.sh DESTINATION bin RENAME mezzo ${archive_only})
install(TARGETS mezzo_cli RUNTIME DESTINATION libexec ${archive_only})
install(TARGETS ${MEZZO_LIBRARIES} LIBRARY DESTINATION lib NAMELINK_SKIP ${archive_only})
install(FILES LICENSE DESTINATION share/licenses/mezzo ${archive_only})
install(CODE "set(environment [[${TORCH_INSTALL_PREFIX}]])" ${archive_only})
install(SCRIPT cmake/archive/libraries.cmake ${archive_only})

set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} mezzo archive /)
set(CPACK_PACKAGE_FILE_NAME mezzo-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_GENERATOR TZST)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
