add_executable(kernel_tests main.cpp test_boxes.cpp test_layers.cpp test_pixels.cpp
  test_spans.cpp)
set(programs kernel_tests)
if(TARGET edgesight::static)  # the build for an old glibc has none
  add_executable(run_bundle run_bundle.cpp)
  target_link_libraries(run_bundle PRIVATE edgesight::static)
  list(APPEND programs run_bundle)
endif()
foreach(program ${programs})
  target_link_libraries(${program} PRIVATE edgesight_core)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
