file(GLOB support CONFIGURE_DEPENDS support/*.cpp support/*.h)
add_library(offramp_test_support STATIC ${support})
set_target_properties(offramp_test_support PROPERTIES LINKER_LANGUAGE CXX)
target_include_directories(offramp_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(offramp_test_support PUBLIC offramp_runtime GTest::gtest_main)

# One program for each folder of src/, and one for the delegates.
foreach(layer base ops graph import export program format kernels cpu passes offload runtime capi delegates)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*_test.cpp)
  if(sources)
    add_executable(${layer}_tests ${sources})
    target_link_libraries(${layer}_tests PRIVATE offramp_test_support)
    # Optimising test bodies takes longer than running them.
    target_compile_options(${layer}_tests PRIVATE -O0)
    add_test(NAME ${layer} COMMAND ${layer}_tests)
  endif()
endforeach()
offramp_link_driver(${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(delegates_tests PRIVATE ${PROJECT_SOURCE_DIR}/delegates)
target_compile_definitions(offload_tests PRIVATE OFFRAMP_DOCS="${PROJECT_SOURCE_DIR}/docs")
target_compile_definitions(format_tests PRIVATE OFFRAMP_FORMAT_TESTS="${CMAKE_CURRENT_SOURCE_DIR}/format")
target_link_libraries(format_tests PRIVATE FlatBuffers::headers)
target_link_libraries(capi_tests PRIVATE offramp_capi)

add_executable(from_c capi/from_c.c)
target_link_libraries(from_c PRIVATE offramp::shared Threads::Threads)
add_test(NAME from_c COMMAND from_c ${PROJECT_SOURCE_DIR}/examples/demo/shapes.onnx)
add_test(NAME exports
         COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:offramp_shared>
                 -DHEADER=${PROJECT_SOURCE_DIR}/include/offramp/offramp.h
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/capi/check_exports.cmake)

if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(drivers)
  add_subdirectory(fuzz)
  add_executable(fail_allocations faults/fail_allocations.cpp)
  target_link_libraries(fail_allocations PRIVATE offramp_runtime)
  target_compile_options(fail_allocations PRIVATE -O0)
  set_target_properties(fail_allocations PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

if(CMAKE_CROSSCOMPILING_EMULATOR OR CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  set_source_files_properties(base/progress_test.cpp cpu/thread_pool_test.cpp
                              PROPERTIES COMPILE_DEFINITIONS OFFRAMP_NO_THREADS_AFTER_FORK)
endif()

foreach(isa avx2 avx512 avx512vnni amx neon neondot neoni8mm)
  if(TARGET offramp_kernels_${isa})
    add_test(NAME symbols_${isa}
             COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${isa} "-DOBJECTS=$<TARGET_OBJECTS:offramp_kernels_${isa}>"
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/kernels/check_symbols.cmake)
  endif()
endforeach()
