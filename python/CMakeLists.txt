# The package lies ready in the build tree's `python`, and is installed where Debian's Python looks.
# A wheel has a copy of its own, so the installed one is a component that it can leave out.
file(GLOB files CONFIGURE_DEPENDS grapnel/*.py grapnel/py.typed)
foreach(file IN LISTS files)
  cmake_path(GET file FILENAME name)
  configure_file(${file} grapnel/${name} COPYONLY)
endforeach()
install(FILES ${files} DESTINATION lib/python3/dist-packages/grapnel COMPONENT python)
