# Builds as a part of grapnel, or on its own against an install.
cmake_minimum_required(VERSION 3.25)
project(grapnel_plugin_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(grapnel REQUIRED)
  enable_testing()
endif()

foreach(source double_negation.cc prefer_less.c crelu.cc offload.cc)
  cmake_path(GET source STEM name)
  grapnel_add_plugin(${name} ${name}/${source})
  add_test(NAME examples/${name}
           COMMAND grapnel::grapnel plugin test ${PROJECT_SOURCE_DIR}/${name}/cases
                   --plugins $<TARGET_FILE:${name}>)
endforeach()
target_link_libraries(offload PRIVATE grapnel::sdk)
