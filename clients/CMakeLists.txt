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

spotter_library(cli cli/coco/*.cc cli/commands/*.cc cli/drawing/*.cc cli/load/*.cc cli/video/*.cc)
target_compile_definitions(spotter_cli PRIVATE SPOTTER_FONT="${SPOTTER_FONT}"
                           SPOTTER_VIDEO_MODULE="${bin_to_private_dir}/video.so")
target_link_libraries(spotter_cli
  PUBLIC spotter::client
  PRIVATE PkgConfig::drawing absl::str_format nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

spotter_program(spotter cli/main.cc)
target_link_libraries(spotter PRIVATE spotter::cli absl::synchronization CLI11::CLI11)

option(SPOTTER_BUILD_VIDEO "Build the module for video and rare picture formats, which needs FFmpeg and OpenCV" ON)
if(SPOTTER_BUILD_VIDEO)
  # Debian ships OpenCV's CMake files only with all of its modules.
  find_path(OPENCV_VIDEO_INCLUDE_DIR opencv2/videoio.hpp PATH_SUFFIXES opencv4 REQUIRED)
  pkg_check_modules(ffmpeg REQUIRED IMPORTED_TARGET libavcodec libavformat libavutil libswscale)
  add_library(spotter_video MODULE cli/video/module/ffmpeg.cc cli/video/module/module.cc
              cli/video/module/reader.cc cli/video/module/writer.cc)
  spotter_unite_folders(spotter_video)
  spotter_expose_folder(spotter_video clients)
  target_include_directories(spotter_video SYSTEM PRIVATE ${OPENCV_VIDEO_INCLUDE_DIR})
  target_link_libraries(spotter_video PRIVATE opencv_core opencv_imgcodecs opencv_imgproc
                        opencv_videoio PkgConfig::ffmpeg)
  set_target_properties(spotter_video PROPERTIES PREFIX "" OUTPUT_NAME video
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${bin_to_private_dir})
  add_dependencies(spotter spotter_video)
  install(TARGETS spotter_video DESTINATION ${private_dir} COMPONENT video)
endif()
