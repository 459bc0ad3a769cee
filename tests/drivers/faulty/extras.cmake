# Unlike the other drivers, this one is a plug-in.
target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})

foreach(tests offload_tests runtime_tests capi_tests)
  add_dependencies(${tests} ${target})
  target_compile_definitions(${tests} PRIVATE OFFRAMP_FAULTY_PLUGIN="$<TARGET_FILE:${target}>")
endforeach()
