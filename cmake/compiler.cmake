# Settings shared by every target. There is no -march: SIMD code is chosen at run time.

# Clang builds only the fuzzers.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Spotter needs GCC 16, and ${CMAKE_CXX_COMPILER} is "
          "${CMAKE_CXX_COMPILER_VERSION}. scripts/install_toolchain.sh installs it.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # There are none, and ccache cannot cache a scanned file.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "")
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wnon-virtual-dtor -Wimplicit-fallthrough
  # Descriptions are written with designated initializers that name only what differs.
  -Wno-missing-field-initializers
  # Debian's Abseil includes <ciso646>, which libstdc++ answers with a #warning.
  -Wno-cpp
  -fno-semantic-interposition -fstack-protector-strong)
if(SPOTTER_UNITY_BUILD)
  # GCC takes the included sources for headers.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()
add_link_options(LINKER:--as-needed LINKER:-z,relro)

if(SPOTTER_SANITIZE)
  add_compile_options(-fsanitize=${SPOTTER_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SPOTTER_SANITIZE})
endif()
