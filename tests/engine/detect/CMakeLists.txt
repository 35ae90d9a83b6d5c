spotter_tests(detect_test spotter::engine ONNX::onnx)
target_compile_definitions(detect_test PRIVATE SPOTTER_SOURCE="${PROJECT_SOURCE_DIR}")
# The one that is left out has a model whose fault the probe finds at load.
spotter_tests_on_device(DecodesEveryFamily detect_test "*Family.*-*KeepsTheBoxesThatItsGraph*")
