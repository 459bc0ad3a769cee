# Another project, which takes Offramp in through FetchContent. scripts/check-package builds it.
cmake_minimum_required(VERSION 3.22)
project(application LANGUAGES C CXX)

include(FetchContent)
FetchContent_Declare(offramp SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/../..)
FetchContent_MakeAvailable(offramp)

add_executable(application application.cpp)
target_link_libraries(application PRIVATE offramp::offramp)

foreach(kind static shared)
  add_executable(name_shape_${kind} ../../examples/name_shape.c)
  target_link_libraries(name_shape_${kind} PRIVATE offramp::${kind})
endforeach()
