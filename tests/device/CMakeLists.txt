add_library(faulty_driver MODULE faulty_driver.cc)
target_link_libraries(faulty_driver PRIVATE ${CMAKE_DL_LIBS})

# The sanitizers allow nothing to be preloaded before them.
if(NOT SPOTTER_SANITIZE)
  spotter_python_tests(OpenCl.ServesThroughFaults)
  set_tests_properties(OpenCl.ServesThroughFaults PROPERTIES
    ENVIRONMENT FAULTY_DRIVER=$<TARGET_FILE:faulty_driver>)
endif()

foreach(model dilated_in yolox_nano yolov8n_f32)
  spotter_tests_on_device(ReproducesTheExpectedBoxes/${model} e2e_test ExactModel.*/${model})
endforeach()
