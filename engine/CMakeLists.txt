find_package(yaml-cpp CONFIG REQUIRED)

# One target per folder, each built on the ones before it.

spotter_library(graph graph/*.cc graph/passes/*.cc)
spotter_expose_folder(spotter_graph engine)
target_link_libraries(spotter_graph PUBLIC spotter::kernels)

spotter_library(onnx onnx/*.cc)
target_link_libraries(spotter_onnx PUBLIC spotter::graph PRIVATE ONNX::onnx_proto)

spotter_library(runtime runtime/*.cc runtime/operators/*.cc)
target_link_libraries(spotter_runtime PUBLIC spotter::onnx)

spotter_library(device device/*.cc)
target_link_libraries(spotter_device PUBLIC spotter::runtime)

add_subdirectory(image)

spotter_library(engine detect/*.cc detect/families/*.cc)
target_link_libraries(spotter_engine PUBLIC spotter::device spotter::image
                      PRIVATE absl::str_format nlohmann_json::nlohmann_json yaml-cpp)

set(builtin_model ${PROJECT_SOURCE_DIR}/models/builtin.onnx)
set_source_files_properties(detect/builtin_model.cc PROPERTIES
  COMPILE_DEFINITIONS SPOTTER_BUILTIN_MODEL="${builtin_model}"
  OBJECT_DEPENDS ${builtin_model})
# At -O2, GCC 12 does not vectorize the conversion of inputs or the scan of the scores.
set_source_files_properties(detect/runner.cc detect/scores.cc
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

spotter_library(quantize quantize/*.cc)
target_link_libraries(spotter_quantize PUBLIC spotter::engine ONNX::onnx_proto PRIVATE absl::str_format)

# The operators' benchmark measures against it too.
spotter_library(ceiling tools/ceiling/*.cc)
spotter_expose_folder(spotter_ceiling engine)
target_link_libraries(spotter_ceiling PUBLIC spotter::kernels)

spotter_program(spotter-model tools/*.cc)
target_link_libraries(spotter-model PRIVATE spotter::quantize spotter::ceiling absl::str_format
                      CLI11::CLI11 nlohmann_json::nlohmann_json)
