cmake_minimum_required(VERSION 3.21)
project(edgesight LANGUAGES CXX)

option(EDGESIGHT_TESTS "Build the C++ tests" OFF)
option(EDGESIGHT_WERROR "Treat warnings as errors" OFF)
set(EDGESIGHT_AVX512 ON CACHE STRING "ON, OFF, or EMULATED over SIMDe to test it on an AVX2 CPU")

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "edgesight's kernels use vector types, and need GCC or Clang. "
    "On Windows, give CMake -TClangCL")
endif()
if(CMAKE_OSX_ARCHITECTURES MATCHES ";")
  message(FATAL_ERROR "Each architecture has its own kernels. Build one at a time, then use lipo")
endif()
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(MSVC)  # clang-cl, to which -Wall means every warning there is
  add_compile_options(/W4 /utf-8 -D_CRT_SECURE_NO_WARNINGS)
else()
  add_compile_options(-Wall -Wextra)
endif()
add_compile_options(-Wshadow $<$<BOOL:${EDGESIGHT_WERROR}>:-Werror>)
if(CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
  # Pi 5 and recent Android kernels use 16 KB pages.
  add_link_options(LINKER:-z,max-page-size=16384)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SIZEOF_VOID_P EQUAL 4)
  add_compile_options(-Wno-psabi)  # notes on how GCC 6 passed arguments
endif()

find_package(Threads REQUIRED)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS csrc/engine/*.cpp csrc/pipeline/*.cpp)
add_library(edgesight_core STATIC ${core_sources})
target_include_directories(edgesight_core PUBLIC csrc)
target_link_libraries(edgesight_core PUBLIC Threads::Threads)
include(csrc/engine/operators.cmake)
include(csrc/kernels/instruction_sets.cmake)

if(SKBUILD)
  if(CMAKE_CROSSCOMPILING)  # the target's interpreter cannot run here
    set(PYBIND11_USE_CROSSCOMPILING ON)
    find_package(Python REQUIRED COMPONENTS Development.Module)
  else()
    find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  endif()
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)  # or pybind11 probes for it, which takes Zig minutes
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core NO_EXTRAS csrc/bindings/module.cpp csrc/bindings/ops.cpp
    csrc/bindings/matching.cpp)
  target_compile_definitions(_core PRIVATE ES_VERSION="${SKBUILD_PROJECT_VERSION_FULL}")
  target_link_libraries(_core PRIVATE edgesight_core)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # A C++ runtime that is linked in must not mix with that of another module.
    target_link_options(_core PRIVATE
      "LINKER:--version-script,${PROJECT_SOURCE_DIR}/toolchains/python_exports.map")
  endif()
  install(TARGETS _core LIBRARY DESTINATION edgesight COMPONENT python)
endif()

string(COMPARE EQUAL "${SKBUILD}" "" outside_pip)
option(EDGESIGHT_C_API "Build the C libraries" ${outside_pip})
if(EDGESIGHT_C_API)
  add_subdirectory(csrc/api)
  if(ZIG_TARGET)
    target_sources(edgesight_shared PRIVATE toolchains/no_demangler.cpp)
  endif()
endif()

if(EDGESIGHT_TESTS)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/native)
endif()
