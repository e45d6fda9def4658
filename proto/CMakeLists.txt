add_library(grapnel_proto STATIC)
foreach(name graph saved_model records checkpoint)
  add_custom_command(
    OUTPUT ${name}.pb.cc ${name}.pb.h
    COMMAND protobuf::protoc --cpp_out=${PROJECT_BINARY_DIR} proto/${name}.proto
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    DEPENDS ${name}.proto)
  target_sources(grapnel_proto PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb.cc)
endforeach()
target_include_directories(grapnel_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(grapnel_proto PUBLIC protobuf::libprotobuf)
target_compile_options(grapnel_proto PRIVATE -w)
# The generated files use the same names for their own tables.
set_target_properties(grapnel_proto PROPERTIES UNITY_BUILD OFF)
