spotter_tests(clients_test spotter::cli)
