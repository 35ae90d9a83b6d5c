# QEMU cannot hold the sanitizers' shadow memory, and the rest is about files that they do not see.
if(NOT SPOTTER_SANITIZE)
  spotter_python_tests(Deploy.Services -k "not test_on_arm")
  add_test(NAME Deploy.DebianPackage
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/debian_package.sh ${PROJECT_BINARY_DIR})
endif()
