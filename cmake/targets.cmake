# Programs find their own shared libraries relative to themselves, in the build folder as in an install.
set(private_dir ${CMAKE_INSTALL_LIBDIR}/spotter)
file(RELATIVE_PATH bin_to_private_dir ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_LIBDIR}/spotter)
set(program_rpath $ORIGIN/${bin_to_private_dir})

# Lets `target` and its users include "<folder>/...", and no other folder of the project.
# Each folder is seen through a directory that holds only a link to it, so an include that goes
# against the layers does not compile.
function(spotter_expose_folder target folder)
  set(root ${PROJECT_BINARY_DIR}/layers/${target})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${root}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/spotter>)
endfunction()

# In a unity build, has each folder of `target` compiled as one file. Most of the time of the compiler
# and of clang-tidy goes to the standard headers. CMake leaves out files with options of their own.
function(spotter_unite_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SPOTTER_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()

# Declares spotter_<name>, known to users as spotter::<name>, from the sources matching the globs.
function(spotter_library name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(spotter_${name} STATIC ${sources})
  add_library(spotter::${name} ALIAS spotter_${name})
  set_target_properties(spotter_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(spotter_${name} PUBLIC cxx_std_23)
  spotter_unite_folders(spotter_${name})
endfunction()

# Declares an installed program from the sources matching the globs.
function(spotter_program name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(${name} ${sources})
  target_compile_definitions(${name} PRIVATE SPOTTER_VERSION="${PROJECT_VERSION}")
  set_target_properties(${name} PROPERTIES INSTALL_RPATH ${program_rpath} BUILD_WITH_INSTALL_RPATH ON)
  spotter_unite_folders(${name})
  install(TARGETS ${name})
endfunction()
