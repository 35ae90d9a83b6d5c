# What find_package(spotter) finds after an install.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/spotter)
write_basic_package_version_file(spotter-config-version.cmake COMPATIBILITY SemanticVersion)
install(EXPORT spotter-targets NAMESPACE spotter:: DESTINATION ${package_dir})
install(FILES cmake/spotter-config.cmake ${PROJECT_BINARY_DIR}/spotter-config-version.cmake
        DESTINATION ${package_dir})
install(FILES LICENSE TYPE DOC)
