find_package(ZLIB REQUIRED)
pkg_check_modules(webp REQUIRED IMPORTED_TARGET libwebp)

spotter_tests(clients_test spotter::cli PkgConfig::webp ZLIB::ZLIB)

# The command as a user runs it. Tests that need the video module carry the mark "video".
if(SPOTTER_BUILD_VIDEO)
  spotter_python_tests(Cli.Commands)
else()
  spotter_python_tests(Cli.Commands -m "not video")
endif()
