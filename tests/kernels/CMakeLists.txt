spotter_tests(kernels_test)
