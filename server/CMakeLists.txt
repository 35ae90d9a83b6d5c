find_package(Boost CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

# gRPC's health service has no descriptor of its own. With this one linked in, reflection can
# describe it, and so grpcurl can call it. Nothing names its symbols, hence the object library.
find_path(GRPC_PROTO_ROOT grpc/health/v1/health.proto PATH_SUFFIXES share/grpc-proto REQUIRED
          PATHS ${CMAKE_SYSTEM_PREFIX_PATH})
add_library(spotter_health_proto OBJECT)
spotter_compile_proto(spotter_health_proto ${GRPC_PROTO_ROOT} grpc/health/v1/health.proto)

spotter_library(server core/*.cc grpc/*.cc http/*.cc)
spotter_expose_folder(spotter_server server)
target_link_libraries(spotter_server
  PUBLIC spotter::engine spotter::proto
  PRIVATE Boost::headers gRPC::grpc++_reflection prometheus-cpp::core)

spotter_program(spotter-server *.cc)
target_link_libraries(spotter-server PRIVATE
  spotter::server spotter_health_proto CLI11::CLI11 spdlog::spdlog)
