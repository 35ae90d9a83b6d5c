cmake_minimum_required(VERSION 3.25)
project(spotter VERSION 0.1.0 DESCRIPTION "Object detection over gRPC" LANGUAGES C CXX)

option(SPOTTER_BUILD_SERVICE "Build the server and its clients, which need gRPC" ON)
option(SPOTTER_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
set(SPOTTER_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/targets.cmake)

find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(Protobuf REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

add_subdirectory(kernels)
add_subdirectory(engine)
if(SPOTTER_BUILD_SERVICE)
  include(cmake/service.cmake)
endif()
if(SPOTTER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/package.cmake)
