find_package(ONNX CONFIG REQUIRED)

# Any compiler checks the source. Only Clang, with the fuzz preset, links the program.
add_library(fuzz_target OBJECT loader.cc)
target_link_libraries(fuzz_target PUBLIC spotter::runtime onnx_proto)
spotter_expose_folder(fuzz_target tests)
if(SPOTTER_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_loader)
  target_link_libraries(fuzz_loader PRIVATE fuzz_target)
  target_link_options(fuzz_loader PRIVATE -fsanitize=fuzzer)
endif()
