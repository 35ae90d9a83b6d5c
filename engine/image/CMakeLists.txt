find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
pkg_check_modules(exif REQUIRED IMPORTED_TARGET libexif)
pkg_check_modules(webp REQUIRED IMPORTED_TARGET libwebp)

spotter_library(image *.cc)
spotter_expose_folder(spotter_image engine)
target_link_libraries(spotter_image
  PUBLIC spotter::kernels
  PRIVATE JPEG::JPEG PNG::PNG PkgConfig::exif PkgConfig::webp)
