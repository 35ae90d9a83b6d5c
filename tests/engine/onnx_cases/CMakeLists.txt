find_path(ONNX_TEST_DATA node/test_relu/model.onnx PATHS ${CMAKE_SYSTEM_PREFIX_PATH}
          PATH_SUFFIXES share/libonnx-testdata/data REQUIRED)

add_executable(onnx_cases main.cc)
target_link_libraries(onnx_cases PRIVATE spotter::device)
set_target_properties(onnx_cases PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_test(NAME OnnxCases.OfDebian COMMAND onnx_cases ${ONNX_TEST_DATA}/node 636)
add_test(NAME OnnxCases.FromPytorch COMMAND onnx_cases ${ONNX_TEST_DATA}/pytorch-converted 67)
if(NOT CMAKE_CROSSCOMPILING)
  add_test(NAME OpenCl.PassesOnnxCases COMMAND onnx_cases ${ONNX_TEST_DATA}/node 636 opencl)
  add_test(NAME OnnxCases.OfTheNewestOpset COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/newest.sh
           ${PROJECT_BINARY_DIR}/onnx-cases $<TARGET_FILE:onnx_cases> 1177)
  set_tests_properties(OnnxCases.OfTheNewestOpset PROPERTIES SKIP_RETURN_CODE 77)
endif()
