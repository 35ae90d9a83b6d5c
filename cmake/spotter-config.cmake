include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(absl CONFIG)

include(${CMAKE_CURRENT_LIST_DIR}/spotter-targets.cmake)

# spotter::client comes only on request, so that users of spotter::kernels need no gRPC.
if("client" IN_LIST spotter_FIND_COMPONENTS)
  if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/spotter-client-targets.cmake)
    find_dependency(Protobuf)
    find_dependency(gRPC CONFIG)
    include(${CMAKE_CURRENT_LIST_DIR}/spotter-client-targets.cmake)
    set(spotter_client_FOUND TRUE)
  elseif(spotter_FIND_REQUIRED_client)
    set(spotter_FOUND FALSE)
    set(spotter_NOT_FOUND_MESSAGE "Spotter was built without its client (SPOTTER_BUILD_SERVICE)")
  endif()
endif()
