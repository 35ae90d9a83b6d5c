spotter_tests(engine_test spotter::quantize ONNX::onnx nlohmann_json::nlohmann_json)
add_dependencies(engine_test spotter-model)
target_compile_definitions(engine_test PRIVATE
  SPOTTER_MODEL_TOOL="$<TARGET_FILE:spotter-model>"
  SPOTTER_SOURCE="${PROJECT_SOURCE_DIR}")

# A device drops dynamic quantization.
spotter_tests_on_device(RunsTheGraphs engine_test "*-*Tool*:OpenCl*:Quantize*ConvInteger*")

if(NOT SPOTTER_SANITIZE)
  add_test(NAME Oclgrind.FindsNoFaultInANetwork
           COMMAND ${PROJECT_SOURCE_DIR}/tests/kernels/opencl/oclgrind.sh $<TARGET_FILE:engine_test>)
  set_tests_properties(Oclgrind.FindsNoFaultInANetwork PROPERTIES SKIP_RETURN_CODE 77)
endif()
