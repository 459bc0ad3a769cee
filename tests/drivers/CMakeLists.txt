# Stand-ins for vendors' libraries. They share no code with the product, so that they cannot share its mistakes.
file(GLOB sources CONFIGURE_DEPENDS loops/*.cpp)
add_library(test_driver_loops OBJECT ${sources})
target_include_directories(test_driver_loops PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(test_driver_loops PRIVATE -O2)

# With declarations of their own, their functions' types differ in name from those that the delegates call.
add_compile_options($<$<BOOL:${OFFRAMP_FUZZ}>:-fno-sanitize=function>)

# Every other folder is a driver. Its extras.cmake, if it has one, may add to ${target}.
add_custom_target(test_drivers)
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(REMOVE_ITEM folders loops CMakeLists.txt)
foreach(name ${folders})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(sources)
    set(target test_driver_${name})
    add_library(${target} MODULE ${sources})
    set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                                               LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-drivers)
    target_link_libraries(${target} PRIVATE test_driver_loops)
    target_compile_options(${target} PRIVATE -O0)
    # The counts must outlast the delegate's dlclose.
    target_link_options(${target} PRIVATE LINKER:-z,nodelete)
    include(${CMAKE_CURRENT_SOURCE_DIR}/${name}/extras.cmake OPTIONAL)
    add_dependencies(test_drivers ${target})
  endif()
endforeach()
