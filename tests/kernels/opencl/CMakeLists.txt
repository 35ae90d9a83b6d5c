spotter_tests(opencl_test)

add_test(NAME OpenCl.IsNotLoadedByProgramsThatDoNotUseIt
         COMMAND ${CMAKE_READELF} --dynamic $<TARGET_FILE:kernels_test>)
set_tests_properties(OpenCl.IsNotLoadedByProgramsThatDoNotUseIt PROPERTIES
  PASS_REGULAR_EXPRESSION "NEEDED" FAIL_REGULAR_EXPRESSION "OpenCL")

# Oclgrind preloads itself, which the sanitizers do not allow.
if(NOT SPOTTER_SANITIZE)
  set(oclgrind ${CMAKE_CURRENT_SOURCE_DIR}/oclgrind.sh $<TARGET_FILE:opencl_test>)
  add_test(NAME Oclgrind.FindsNoFault COMMAND ${oclgrind})
  add_test(NAME Oclgrind.FindsNoFaultOnATinyDevice
           COMMAND ${oclgrind} --max-wgsize 100 --local-mem-size 1000)
  set_tests_properties(Oclgrind.FindsNoFault Oclgrind.FindsNoFaultOnATinyDevice PROPERTIES
    SKIP_RETURN_CODE 77)
endif()
