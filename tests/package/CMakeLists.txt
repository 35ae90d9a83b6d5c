# A user's project, which check.sh builds against an install.
cmake_minimum_required(VERSION 3.25)
project(user CXX)

find_package(spotter 0.1 REQUIRED)
add_executable(user user.cc)
target_link_libraries(user PRIVATE spotter::kernels)

# The C++ examples in the docs must compile as they stand.
set(pages kernels opencl)
if(WITH_CLIENT)
  find_package(spotter REQUIRED COMPONENTS client)
  list(APPEND pages clients)
endif()
foreach(page ${pages})
  file(READ ${CMAKE_CURRENT_SOURCE_DIR}/../../docs/${page}.md text)
  if(NOT text MATCHES "```cpp\n([^`]+)```")
    message(FATAL_ERROR "${page}.md has no example")
  endif()
  file(WRITE ${CMAKE_BINARY_DIR}/${page}.cc "${CMAKE_MATCH_1}int main() {}\n")
  add_executable(${page} ${CMAKE_BINARY_DIR}/${page}.cc)
  target_link_libraries(${page} PRIVATE spotter::$<IF:$<STREQUAL:${page},clients>,client,kernels>)
endforeach()
