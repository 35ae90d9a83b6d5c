if(SPOTTER_BUILD_SERVICE)
  spotter_tests(server_test spotter::server)
endif()
