find_package(ZLIB REQUIRED)
pkg_check_modules(webp REQUIRED IMPORTED_TARGET libwebp)

spotter_tests(clients_test spotter::cli PkgConfig::webp ZLIB::ZLIB)
