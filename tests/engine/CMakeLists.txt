find_package(ONNX CONFIG REQUIRED)
find_path(ONNX_TEST_DATA node/test_relu/model.onnx PATHS ${CMAKE_SYSTEM_PREFIX_PATH}
          PATH_SUFFIXES share/libonnx-testdata/data REQUIRED)

spotter_tests(engine_test spotter::engine onnx nlohmann_json::nlohmann_json)
add_dependencies(engine_test spotter-model)
target_compile_definitions(engine_test PRIVATE
  ONNX_TEST_DATA="${ONNX_TEST_DATA}"
  SPOTTER_MODEL_TOOL="$<TARGET_FILE:spotter-model>"
  SPOTTER_SOURCE="${PROJECT_SOURCE_DIR}")
