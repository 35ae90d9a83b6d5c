# What `cpack` makes: spotter_*.deb, with the programs and their service, and spotter-video_*.deb,
# which keeps FFmpeg's and OpenCV's dependencies apart.

set(in_deb COMPONENT programs EXCLUDE_FROM_ALL)
set(doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/spotter)
install(TARGETS spotter spotter-model spotter-server RUNTIME ${in_deb})
install(FILES deploy/systemd/spotter.service DESTINATION /lib/systemd/system ${in_deb})
install(FILES deploy/systemd/defaults DESTINATION /etc/default RENAME spotter
        PERMISSIONS OWNER_READ OWNER_WRITE ${in_deb})
install(FILES deploy/debian/copyright deploy/systemd/gpu.conf DESTINATION ${doc_dir} ${in_deb})
install(DIRECTORY docs/ DESTINATION ${doc_dir} ${in_deb})

# The compiler's runtime is newer than Debian's, so it goes along. It is not linked statically: gRPC
# would load a second one.
foreach(library libgcc_s.so.1 libstdc++.so.6)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${library}
                  OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(REAL_PATH ${path} path)
  install(FILES ${path} DESTINATION ${private_dir} RENAME ${library} ${in_deb})
endforeach()
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian_runtime.cmake)
set(CPACK_SPOTTER_PRIVATE_DIR ${private_dir})
set(CPACK_SPOTTER_RPATH ${program_rpath})
set(CPACK_SPOTTER_STRIP ${CMAKE_STRIP})

set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Spotter project")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION graphics)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_COMPONENTS_ALL programs)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_NAME spotter)
set(CPACK_DEBIAN_PROGRAMS_DESCRIPTION "The server, its client and the tool for models.")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_DEPENDS "fonts-dejavu-core, init-system-helpers")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SUGGESTS "spotter-video, opencl-icd")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_PROGRAMS_PACKAGE_CONTROL_EXTRA
     PREPEND ${PROJECT_SOURCE_DIR}/deploy/debian/)

if(TARGET spotter_video)
  list(APPEND CPACK_COMPONENTS_ALL video)
  set(CPACK_DEBIAN_VIDEO_DESCRIPTION "Lets the client read videos, cameras and rare picture formats.")
  set(CPACK_DEBIAN_VIDEO_PACKAGE_DEPENDS "spotter (= ${PROJECT_VERSION})")
endif()

include(CPack)
