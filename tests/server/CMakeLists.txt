spotter_tests(server_test spotter::server)
