spotter_python_tests(Python.Client)
