spotter_library(client cpp/*.cc)
spotter_expose_folder(spotter_client clients)
target_link_libraries(spotter_client PUBLIC spotter::proto absl::statusor)
install(TARGETS spotter_client EXPORT spotter-client-targets)
install(FILES cpp/client.h cpp/stream.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/spotter/clients/cpp)

# Not OpenCV: its codecs take 70 ms to load, and 380 MB to install.
pkg_check_modules(drawing REQUIRED IMPORTED_TARGET freetype2 libexif libpng libturbojpeg
                  libwebpdemux libwebp)
find_file(SPOTTER_FONT DejaVuSans-Bold.ttf PATHS ${CMAKE_SYSTEM_PREFIX_PATH}
          PATH_SUFFIXES share/fonts/truetype/dejavu DOC "The font of drawn labels" REQUIRED)

spotter_library(cli cli/coco/*.cc cli/commands/*.cc cli/drawing/*.cc)
target_compile_definitions(spotter_cli PRIVATE SPOTTER_FONT="${SPOTTER_FONT}")
target_link_libraries(spotter_cli
  PUBLIC spotter::client
  PRIVATE PkgConfig::drawing absl::str_format nlohmann_json::nlohmann_json)

spotter_program(spotter cli/main.cc)
target_link_libraries(spotter PRIVATE spotter::cli CLI11::CLI11)
