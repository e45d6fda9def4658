# The package lies ready in the build tree's `python`, and is installed where Debian's Python looks.
# A wheel has a copy of its own, so the installed one is a component that it can leave out.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} grapnel/*.py grapnel/py.typed)
foreach(file IN LISTS files)
  configure_file(${file} ${file} COPYONLY)
  cmake_path(GET file PARENT_PATH parent)
  install(FILES ${file} DESTINATION lib/python3/dist-packages/${parent} COMPONENT python)
endforeach()
