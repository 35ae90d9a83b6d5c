# Run by cpack on the staged files. Some compilers have programs search their own folder for
# libraries, and another machine must not trust that folder.

set(staged ${CPACK_TEMPORARY_DIRECTORY}/*/usr)
file(GLOB programs ${staged}/bin/*)
foreach(program ${programs})
  file(RPATH_SET FILE ${program} NEW_RPATH ${CPACK_SPOTTER_RPATH})
endforeach()

file(GLOB libraries ${staged}/${CPACK_SPOTTER_PRIVATE_DIR}/*.so*)
foreach(library ${libraries})
  file(RPATH_REMOVE FILE ${library})
  execute_process(COMMAND ${CPACK_SPOTTER_STRIP} --strip-unneeded ${library} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
