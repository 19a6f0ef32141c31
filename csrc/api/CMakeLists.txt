# The C libraries, edgesight::shared and edgesight::static, and their CMake package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(EDGESIGHT_LIBRARIES shared static CACHE STRING "Which C libraries to build")

file(STRINGS ${PROJECT_SOURCE_DIR}/pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")

# An archive cannot link another, so both libraries take the core's objects and its kernels'.
get_target_property(kernel_objects edgesight_core SOURCES)
list(FILTER kernel_objects INCLUDE REGEX TARGET_OBJECTS)

foreach(kind ${EDGESIGHT_LIBRARIES})
  set(library edgesight_${kind})
  string(TOUPPER ${kind} type)
  add_library(${library} ${type}
    arguments.cpp edgesight.cpp $<TARGET_OBJECTS:edgesight_core> ${kernel_objects})
  add_library(edgesight::${kind} ALIAS ${library})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME edgesight EXPORT_NAME ${kind}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_compile_definitions(${library} PRIVATE ES_VERSION="${version}")
  target_include_directories(${library} PRIVATE ..
    INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
  target_link_libraries(${library} PRIVATE Threads::Threads)
  install(TARGETS ${library} EXPORT edgesightTargets
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endforeach()

if(WIN32 AND TARGET edgesight_static)  # the DLL's import library takes the plain name
  set_target_properties(edgesight_static PROPERTIES OUTPUT_NAME edgesight_static)
endif()
if(TARGET edgesight_shared)
  # Hidden visibility alone would still export the standard library's templates.
  set(exported "__attribute__((visibility(\"default\")))")
  if(WIN32)
    set(exported "__declspec(dllexport)")
  elseif(APPLE)
    target_link_options(edgesight_shared PRIVATE "LINKER:-exported_symbol,_edgesight_*,-dead_strip")
  else()
    target_link_options(edgesight_shared PRIVATE
      "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--gc-sections")
  endif()
  target_compile_definitions(edgesight_shared PRIVATE "EDGESIGHT_API=${exported}")
  set_target_properties(edgesight_shared PROPERTIES VERSION ${version} SOVERSION 0)
endif()

set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/edgesight)
configure_package_config_file(edgesightConfig.cmake.in edgesightConfig.cmake
  INSTALL_DESTINATION ${package} PATH_VARS CMAKE_INSTALL_DATADIR)
write_basic_package_version_file(edgesightConfigVersion.cmake
  VERSION ${version} COMPATIBILITY SameMajorVersion)

install(EXPORT edgesightTargets NAMESPACE edgesight:: DESTINATION ${package})
install(FILES edgesight.h TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/models/nano.esb DESTINATION ${CMAKE_INSTALL_DATADIR}/edgesight)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/edgesightConfig.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/edgesightConfigVersion.cmake DESTINATION ${package})
