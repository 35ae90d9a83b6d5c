find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
include(GoogleTest)

spotter_library(test_support support/*.cc)
spotter_expose_folder(spotter_test_support tests)
target_link_libraries(spotter_test_support PUBLIC spotter::kernels GTest::gmock rapidcheck)

# Declares a GoogleTest program from the *.cc files of the calling folder.
function(spotter_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE spotter::test_support GTest::gmock_main ${ARGN})
  # Tests spend their time in the libraries, and compile twice as fast this way.
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  spotter_unite_folders(${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
endfunction()

# Declares a test that runs those of a GoogleTest program which match `filter` on an OpenCL device.
function(spotter_tests_on_device name program filter)
  add_test(NAME OpenCl.${name} COMMAND ${program} --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(OpenCl.${name} PROPERTIES ENVIRONMENT SPOTTER_TEST_DEVICE=1)
endfunction()

# Declares one test that runs pytest on the calling folder, with the packages of its
# requirements.txt. Further arguments go to pytest.
function(spotter_python_tests name)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/support/pytest.sh
           ${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

add_subdirectory(kernels)
add_subdirectory(kernels/opencl)
add_subdirectory(engine)
add_subdirectory(engine/detect)
add_subdirectory(engine/image)
add_subdirectory(engine/fuzz)  # After image, which finds OpenCV.
add_subdirectory(engine/onnx_cases)
add_subdirectory(bench)
if(SPOTTER_BUILD_SERVICE)
  add_subdirectory(server)
  add_subdirectory(clients)
  add_subdirectory(e2e)
  add_subdirectory(device)
  add_subdirectory(protocols)
  add_subdirectory(python)
  add_subdirectory(deploy)
endif()

# check.sh builds these against an install. The target only tells clang-tidy how to read them.
add_library(package_users OBJECT EXCLUDE_FROM_ALL package/app.cc package/user.cc)
target_link_libraries(package_users PRIVATE spotter::kernels $<TARGET_NAME_IF_EXISTS:spotter::client>)

# A user's program is built without the sanitizers' libraries.
if(NOT SPOTTER_SANITIZE)
  add_test(NAME Package.ServesAUsersProject COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh
           ${PROJECT_BINARY_DIR} -DWITH_CLIENT=${SPOTTER_BUILD_SERVICE})
endif()
