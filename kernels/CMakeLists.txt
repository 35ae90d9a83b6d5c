find_package(hwy CONFIG REQUIRED)

spotter_library(kernels *.cc reference/*.cc cpu/*.cc cpu/convolution/*.cc cpu/simd/*.cc)
spotter_expose_folder(spotter_kernels kernels)
target_link_libraries(spotter_kernels PUBLIC
  absl::status absl::statusor absl::strings absl::function_ref
  Threads::Threads)

# Only Highway's headers are used. Its library times the clock while a program loads.
target_include_directories(spotter_kernels SYSTEM PRIVATE
  $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
file(GLOB simd_sources CONFIGURE_DEPENDS cpu/simd/*.cc)
set_source_files_properties(${simd_sources} PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-stack-protector"
  COMPILE_DEFINITIONS HWY_IS_DEBUG_BUILD=0)

# On x86 GCC leaves independent chains of instructions one after the other unless asked.
set_property(SOURCE cpu/simd/epilogue.cc APPEND PROPERTY
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns>")

# On Arm it moves all loads to the top of a loop unless asked not to, and then runs out of registers.
set_property(SOURCE cpu/simd/gemm.cc cpu/simd/depthwise.cc APPEND PROPERTY
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>")

# With a check on each index of their unrolled arrays, these would compile for many minutes. Their
# loads and stores are still checked.
if(SPOTTER_SANITIZE MATCHES address)
  set_property(SOURCE cpu/simd/gemm.cc cpu/simd/depthwise.cc cpu/simd/winograd.cc APPEND PROPERTY
    COMPILE_OPTIONS -fno-sanitize=undefined -fno-sanitize-address-use-after-scope -g0)
endif()

# Coverage of these loops would guide a fuzzer nowhere, and takes most of its build time.
if(SPOTTER_SANITIZE MATCHES fuzzer)
  set_property(SOURCE ${simd_sources} APPEND PROPERTY
    COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link,undefined -g0)
endif()

add_subdirectory(opencl)

install(TARGETS spotter_kernels EXPORT spotter-targets)
install(DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/spotter
        FILES_MATCHING PATTERN *.h PATTERN simd EXCLUDE PATTERN convolution EXCLUDE)
