add_executable(classify classify.cpp)
set_target_properties(classify PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(classify PRIVATE offramp::offramp stb::stb)

add_executable(name_shape name_shape.c)
set_target_properties(name_shape PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(name_shape PRIVATE offramp::shared)

add_subdirectory(delegate)

if(OFFRAMP_TESTS)
  add_test(NAME classify_example COMMAND classify shapes.onnx star.png labels.txt
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/demo)
  set_tests_properties(classify_example PROPERTIES PASS_REGULAR_EXPRESSION "^star\n$")
  add_test(NAME c_example COMMAND name_shape shapes.onnx labels.txt WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/demo)
  set_tests_properties(c_example PROPERTIES PASS_REGULAR_EXPRESSION "^cross\n$")
endif()
