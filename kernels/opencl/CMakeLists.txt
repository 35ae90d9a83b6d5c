find_package(OpenCL 1.2 REQUIRED GLOBAL)
find_package(OpenCLHeadersCpp CONFIG REQUIRED)

# The library is static, so only a program that uses these files comes to depend on the ICD loader.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
target_sources(spotter_kernels PRIVATE ${sources})
spotter_unite_folders(spotter_kernels)
target_link_libraries(spotter_kernels PRIVATE
  $<BUILD_INTERFACE:OpenCL::OpenCL> $<INSTALL_INTERFACE:OpenCL>)

# Each NAME.cl becomes a string literal in NAME.cl.inc. Build logs keep its name and line numbers.
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded)
file(GLOB programs CONFIGURE_DEPENDS cl/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${programs})
foreach(program ${programs})
  cmake_path(GET program FILENAME name)
  file(READ ${program} text)
  file(CONFIGURE OUTPUT ${embedded}/${name}.inc @ONLY
       CONTENT "R\"cl(\n#line 1 \"@name@\"\n@text@)cl\"\n")
endforeach()
target_include_directories(spotter_kernels PRIVATE ${embedded})
