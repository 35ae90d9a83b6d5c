add_library(bench_kernels MODULE ceiling.cc kernels.cc)
target_link_libraries(bench_kernels PRIVATE spotter::kernels nlohmann_json::nlohmann_json)
