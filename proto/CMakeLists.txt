spotter_library(proto *.h *.cc)
spotter_expose_folder(spotter_proto proto)
spotter_compile_proto(spotter_proto ${CMAKE_CURRENT_SOURCE_DIR} spotter/v1/detection.proto GRPC)
target_include_directories(spotter_proto PUBLIC $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(spotter_proto PUBLIC gRPC::grpc++ absl::status absl::statusor absl::strings)

install(TARGETS spotter_proto EXPORT spotter-client-targets)
install(FILES limits.h token.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/spotter/proto)
install(DIRECTORY spotter ${CMAKE_CURRENT_BINARY_DIR}/generated/spotter TYPE INCLUDE
        FILES_MATCHING PATTERN *.proto PATTERN *.h)
