# A project of its own, which finds an installed edgesight.
cmake_minimum_required(VERSION 3.10)
project(detect C)
set(CMAKE_C_STANDARD 99)

find_package(edgesight 0.1 REQUIRED)
message(STATUS "The embedded detector is ${edgesight_NANO}")

add_executable(detect detect.c)
target_link_libraries(detect PRIVATE edgesight::shared)

add_executable(detect_static detect.c)
target_link_libraries(detect_static PRIVATE edgesight::static)
