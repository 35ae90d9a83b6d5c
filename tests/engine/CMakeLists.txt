find_package(ONNX CONFIG REQUIRED)

spotter_tests(engine_test spotter::quantize onnx nlohmann_json::nlohmann_json)
add_dependencies(engine_test spotter-model)
target_compile_definitions(engine_test PRIVATE
  SPOTTER_MODEL_TOOL="$<TARGET_FILE:spotter-model>"
  SPOTTER_SOURCE="${PROJECT_SOURCE_DIR}")
