# pybind11 comes with PyTorch, in the version that its own bindings use.
Python_add_library(_core MODULE WITH_SOABI bindings.cpp)
mezzo_configure(_core)
target_compile_options(_core PRIVATE ${MEZZO_GLUE_OPTIONS})
target_link_libraries(_core PRIVATE mezzo::core torch_python)

# A wheel holds no links, and PyTorch's libraries are loaded before these.
set_property(TARGET mezzo_core_library PROPERTY VERSION)
set_property(TARGET mezzo_core_library PROPERTY SOVERSION)
set_target_properties(_core mezzo_core_library PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS _core mezzo_core_library LIBRARY DESTINATION mezzo)
get_target_property(highway_type hwy::hwy TYPE)
if(highway_type STREQUAL SHARED_LIBRARY)
  install(FILES $<TARGET_FILE:hwy::hwy> DESTINATION mezzo RENAME $<TARGET_SONAME_FILE_NAME:hwy::hwy>)
endif()

file(GENERATE OUTPUT _build.py CONTENT "TORCH_VERSION = \"${MEZZO_TORCH_VERSION}\"
HAS_CUDA = $<IF:$<BOOL:${MEZZO_USE_CUDA}>,True,False>
")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_build.py DESTINATION mezzo)
