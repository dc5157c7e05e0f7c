# Install script: copies into lib/ what the command loads from the conda environment `environment`.

cmake_policy(VERSION 3.25...4.4)
include(${CMAKE_CURRENT_LIST_DIR}/licenses.cmake)

if(NOT EXISTS ${environment}/conda-meta)
  message(FATAL_ERROR "The archive takes its libraries and their licenses from a conda "
                      "environment, which ${environment} is not. Use scripts/package.")
endif()

set(root $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})
file(GLOB own_libraries ${root}/lib/libmezzo*.so.*.*)

# MKL loads the kernels for the processor that it finds itself on.
file(GLOB mkl_kernels ${environment}/lib/libmkl_*.so.*)
list(FILTER mkl_kernels INCLUDE REGEX "/libmkl_(vml_.*|avx.*|mc3|def)\\.so")

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${root}/libexec/mezzo RESOLVED_DEPENDENCIES_VAR linked
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|mvec|pthread|resolv|rt|util)\\.so")
list(FILTER linked EXCLUDE REGEX "/libmezzo(_core)?\\.so")
set(libraries ${linked} ${mkl_kernels})

# Links stay links. libgomp is one to libomp, and two copies would be two pools of threads.
file(INSTALL ${libraries} DESTINATION ${root}/lib FOLLOW_SYMLINK_CHAIN USE_SOURCE_PERMISSIONS)
file(INSTALL ${environment}/ssl/cacert.pem DESTINATION ${root}/share)
copy_licenses(${environment} ${root}/share/licenses ${libraries} ${environment}/ssl/cacert.pem)

# conda's libraries already look only beside themselves.
file(RPATH_SET FILE ${root}/libexec/mezzo NEW_RPATH $ORIGIN/../lib)
foreach(library IN LISTS own_libraries)
  file(RPATH_SET FILE ${library} NEW_RPATH $ORIGIN)
endforeach()
