# Lists the rows of the operator table: one for each source in ops/.
file(GLOB operators CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_LIST_DIR}/ops
  ${CMAKE_CURRENT_LIST_DIR}/ops/*.cpp)
list(TRANSFORM operators REPLACE "\\.cpp$" "")
list(JOIN operators "," operators)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/format/layer_reader.cpp
  PROPERTIES COMPILE_DEFINITIONS "ES_OPERATORS=${operators}")
