# This is also a project of its own, which has no C++.
cmake_minimum_required(VERSION 3.22)
project(c_application LANGUAGES C)
if(PROJECT_IS_TOP_LEVEL)
  find_package(offramp REQUIRED)
endif()

find_path(stb stb_image.h PATH_SUFFIXES stb REQUIRED)
add_library(classify OBJECT classify.c)
target_include_directories(classify PRIVATE ${stb})
target_link_libraries(classify PRIVATE offramp::shared)

foreach(kind static shared)
  add_executable(classify_${kind} $<TARGET_OBJECTS:classify>)
  target_link_libraries(classify_${kind} PRIVATE offramp::${kind} m)
endforeach()
add_custom_command(TARGET classify_static POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:offramp::driver> $<TARGET_FILE_DIR:classify_static>)
