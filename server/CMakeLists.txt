find_package(Boost CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

add_library(spotter_health_proto STATIC)
spotter_compile_proto(spotter_health_proto ${PROJECT_SOURCE_DIR}/proto grpc/health/v1/health.proto GRPC)
target_link_libraries(spotter_health_proto PUBLIC gRPC::grpc++)

# Only the server's. A user of our client library may link Triton's, which has the same names.
add_library(spotter_inference_proto STATIC)
spotter_compile_proto(spotter_inference_proto ${PROJECT_SOURCE_DIR}/proto inference/inference.proto GRPC)
target_link_libraries(spotter_inference_proto PUBLIC gRPC::grpc++)

spotter_library(server core/*.cc grpc/*.cc http/*.cc inference/*.cc)
spotter_expose_folder(spotter_server server)
set_source_files_properties(core/metrics.cc grpc/services.cc PROPERTIES
  COMPILE_DEFINITIONS SPOTTER_VERSION="${PROJECT_VERSION}")
set_source_files_properties(http/server.cc PROPERTIES COMPILE_DEFINITIONS BOOST_ASIO_NO_DEPRECATED)
file(GLOB page_files http/page/*)
set_source_files_properties(http/page.cc PROPERTIES
  COMPILE_DEFINITIONS SPOTTER_PAGE="${CMAKE_CURRENT_SOURCE_DIR}/http/page"
  OBJECT_DEPENDS "${page_files}")
target_link_libraries(spotter_server
  PUBLIC spotter::engine spotter::proto spotter_health_proto
  PRIVATE spotter_inference_proto Boost::headers gRPC::grpc++_reflection
          nlohmann_json::nlohmann_json OpenSSL::SSL prometheus-cpp::core)

spotter_program(spotter-server *.cc)
target_link_libraries(spotter-server PRIVATE
  spotter::server CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog)
