# `cpack --config build/release/CPackConfig.cmake -B FOLDER` writes a .deb and a tarball there.

# The name that find_package(grapnel) gives the program.
add_executable(grapnel::grapnel ALIAS grapnel)

install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/grapnel RENAME copyright)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/grapnel)

# The licences of the libraries whose code the packages carry, as Debian keeps them.
foreach(package libabsl-dev libboost-dev libcli11-dev libeigen3-dev libfarmhash0 libleveldb-dev
        libminizip-dev libprotobuf-dev libprotozero-dev libsnappy-dev libstdc++6 libxxhash-dev nettle-dev
        nlohmann-json3-dev zlib1g-dev)
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(REAL_PATH /usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} DESTINATION share/doc/grapnel/licences RENAME ${package})
  endif()
endforeach()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_VENDOR "The grapnel authors")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
set(CPACK_PACKAGE_DESCRIPTION
    "Rewrites TensorFlow models and predicts their time and memory, without
TensorFlow. Includes the headers and the CMake package for writing plugins.")
set(CPACK_PACKAGE_FILE_NAME grapnel-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
# Whatever the packager's umask is.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS graphviz)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, cmake, make, pkg-config")

include(CPack)
