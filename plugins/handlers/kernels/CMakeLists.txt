# The interpreter's plugin lies apart from the others, where the search for plugins does not look.
set(place lib/grapnel/interpreter)

find_library(FARMHASH_LIBRARY farmhash REQUIRED)

function(grapnel_add_simd name folder)
  add_library(${name} SHARED simd/simd.cc)
  target_link_libraries(${name} PRIVATE Eigen3::Eigen)
  target_compile_options(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME grapnel_simd
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${place}/${folder})
  install(TARGETS ${name} LIBRARY DESTINATION ${place}/${folder})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
grapnel_add_plugin(kernels ${sources})
grapnel_add_simd(simd simd)
target_link_libraries(kernels PRIVATE handler_elements simd Eigen3::Eigen ${FARMHASH_LIBRARY})
set_target_properties(kernels PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${place}
                      INSTALL_RPATH $ORIGIN/simd BUILD_WITH_INSTALL_RPATH ON)
if(GRAPNEL_FUZZ)
  target_link_options(kernels PRIVATE "LINKER:-z,undefs")
endif()
add_dependencies(product kernels)
install(TARGETS kernels LIBRARY DESTINATION ${place})

# glibc loads this copy in place of the other if the processor has AVX2 and FMA.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  grapnel_add_simd(simd_avx2 simd/glibc-hwcaps/x86-64-v3 -march=x86-64-v3)
  add_dependencies(kernels simd_avx2)
endif()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${place}/bundled.txt CONTENT "kernels.so\n")
install(FILES ${PROJECT_BINARY_DIR}/${place}/bundled.txt DESTINATION ${place})
