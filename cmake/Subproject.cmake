# What differs when another project adds Mezzo. All of it holds for Mezzo's folders alone.

# The build type is the parent's to choose, but without one the kernels would not be optimized.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  string(PREPEND CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS_RELEASE} ")
endif()

# Highway compiles a kernel by including its file again.
set(CMAKE_UNITY_BUILD OFF)

# The parent builds only what it links, unless it has asked for more.
if(NOT (MEZZO_INSTALL OR MEZZO_BUILD_TESTS OR MEZZO_BUILD_EXAMPLES OR MEZZO_BUILD_BENCHMARKS))
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
endif()
