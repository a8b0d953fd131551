# find_package(Tandem REQUIRED) defines the target Tandem::tandem.
if(NOT TARGET Tandem::tandem)
  get_filename_component(_tandem_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(Tandem::tandem SHARED IMPORTED)
  set_target_properties(Tandem::tandem PROPERTIES
    IMPORTED_LOCATION "${_tandem_root}/lib/libtandem.so"
    INTERFACE_COMPILE_FEATURES cxx_std_20
    INTERFACE_INCLUDE_DIRECTORIES "${_tandem_root}/include"
    # It has a libstdc++ that is new enough for the library.
    INTERFACE_LINK_DIRECTORIES "${_tandem_root}/lib/tandem")
  unset(_tandem_root)
endif()
