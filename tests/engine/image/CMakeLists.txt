# OpenCV is the oracle. Debian ships its CMake files only with all of its modules.
find_path(OPENCV_INCLUDE_DIR opencv2/imgcodecs.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)

spotter_tests(image_test spotter::image opencv_core opencv_imgcodecs opencv_imgproc
              JPEG::JPEG ZLIB::ZLIB)
target_include_directories(image_test SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})
