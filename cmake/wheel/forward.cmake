# This file lies in a Python environment's share/cmake/grapnel, and stands for its namesake in the
# package there.
get_filename_component(_grapnel_file "${CMAKE_CURRENT_LIST_FILE}" NAME)
file(GLOB _grapnel_file
     "${CMAKE_CURRENT_LIST_DIR}/../../../lib*/python*/*-packages/grapnel/prefix/lib/cmake/grapnel/${_grapnel_file}")
list(GET _grapnel_file 0 _grapnel_file)
include("${_grapnel_file}")
unset(_grapnel_file)
