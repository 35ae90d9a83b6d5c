# The server, its clients and the API between them: all that needs gRPC.

find_package(gRPC CONFIG REQUIRED)

# Compiles `file`, named relative to `root`, into `target`. Users include it by that same name.
function(spotter_compile_proto target root file)
  cmake_parse_arguments(PARSE_ARGV 3 with "GRPC" "" "")
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/generated)
  cmake_path(REMOVE_EXTENSION file OUTPUT_VARIABLE stem)
  set(outputs ${folder}/${stem}.pb.h ${folder}/${stem}.pb.cc)
  set(flags --cpp_out=${folder})
  if(with_GRPC)
    list(APPEND outputs ${folder}/${stem}.grpc.pb.h ${folder}/${stem}.grpc.pb.cc)
    list(APPEND flags --grpc_out=${folder}
         --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  endif()
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${outputs} DEPENDS ${root}/${file}
                     COMMAND protobuf::protoc -I${root} ${flags} ${file} VERBATIM)
  target_sources(${target} PRIVATE ${outputs})
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${folder}>)
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
endfunction()

add_subdirectory(proto)
add_subdirectory(server)
add_subdirectory(clients)

install(EXPORT spotter-client-targets NAMESPACE spotter::
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/spotter)
