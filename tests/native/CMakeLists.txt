add_executable(kernel_tests main.cpp test_boxes.cpp test_layers.cpp test_pixels.cpp
  test_spans.cpp)
add_executable(run_bundle run_bundle.cpp)
target_link_libraries(run_bundle PRIVATE edgesight::static)
foreach(program kernel_tests run_bundle)
  target_link_libraries(${program} PRIVATE edgesight_core)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
