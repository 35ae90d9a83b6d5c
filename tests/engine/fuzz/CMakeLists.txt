find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)

# The messages without their service, so that no gRPC is needed.
set(messages ${CMAKE_CURRENT_BINARY_DIR}/generated/spotter/v1/detection.pb)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${messages}.h ${messages}.cc
  DEPENDS ${PROJECT_SOURCE_DIR}/proto/spotter/v1/detection.proto
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR}/proto --cpp_out=generated
          spotter/v1/detection.proto VERBATIM)

# Any compiler checks the sources. Only Clang, with the fuzz preset, links the programs.
add_library(fuzz_loader_target OBJECT loader.cc)
target_link_libraries(fuzz_loader_target PUBLIC spotter::runtime ONNX::onnx_proto)
spotter_expose_folder(fuzz_loader_target tests)

add_library(fuzz_request_target OBJECT request.cc ${messages}.h)
target_link_libraries(fuzz_request_target PUBLIC spotter::image protobuf::libprotobuf GTest::gtest
                      opencv_core opencv_imgcodecs opencv_imgproc JPEG::JPEG ZLIB::ZLIB)
target_include_directories(fuzz_request_target SYSTEM PUBLIC
  ${CMAKE_CURRENT_BINARY_DIR}/generated ${OPENCV_INCLUDE_DIR})
spotter_expose_folder(fuzz_request_target server)
spotter_expose_folder(fuzz_request_target tests)

if(SPOTTER_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_loader)
  # Just these of the detector, which spares building the runtime.
  set(sources engine/detect/canvas.cc engine/detect/class_filter.cc engine/detect/tiles.cc
      server/core/request.cc)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(fuzz_request ${sources} ${messages}.cc)
  foreach(program fuzz_loader fuzz_request)
    target_link_libraries(${program} PRIVATE ${program}_target)
    target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
