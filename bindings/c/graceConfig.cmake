# find_package(grace) gives the targets grace::grace (shared) and grace::static.
if(NOT TARGET grace::grace)
  get_filename_component(_grace_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(grace::grace SHARED IMPORTED)
  set_target_properties(grace::grace PROPERTIES
    IMPORTED_LOCATION "${_grace_prefix}/lib/libgrace.so.0"
    IMPORTED_SONAME libgrace.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${_grace_prefix}/include")
  add_library(grace::static STATIC IMPORTED)
  set_target_properties(grace::static PROPERTIES
    IMPORTED_LOCATION "${_grace_prefix}/lib/libgrace.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_grace_prefix}/include"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m")
  unset(_grace_prefix)
endif()
