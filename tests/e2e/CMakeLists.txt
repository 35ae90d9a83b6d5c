spotter_tests(e2e_test spotter::cli spotter_health_proto
              nlohmann_json::nlohmann_json)
add_dependencies(e2e_test spotter spotter-server)
target_compile_definitions(e2e_test PRIVATE
  SPOTTER_CLI="$<TARGET_FILE:spotter>"
  SPOTTER_SERVER="$<TARGET_FILE:spotter-server>"
  SPOTTER_BUILTIN_MODEL="${PROJECT_SOURCE_DIR}/models/builtin.onnx"
  SPOTTER_SERVER_DOCS="${PROJECT_SOURCE_DIR}/docs/server.md"
  SPOTTER_PHOTO="${PROJECT_SOURCE_DIR}/docs/images/astronaut.jpg")
