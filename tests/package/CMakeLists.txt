# Another project, which uses Offramp: an installed one or, with -DFROM_SOURCE=ON, this checkout through FetchContent.
# scripts/check-install and scripts/check-package build it.
cmake_minimum_required(VERSION 3.22)
project(application LANGUAGES C CXX)
cmake_path(SET repository NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)

if(FROM_SOURCE)
  include(FetchContent)
  FetchContent_Declare(offramp SOURCE_DIR ${repository})
  include(leaks.cmake)
  expect_no_leaks(offramp)
else()
  find_package(offramp 0.1 REQUIRED)
endif()

find_path(stb stb_image.h PATH_SUFFIXES stb REQUIRED)

add_executable(classify_cpp ${repository}/examples/classify.cpp)
target_include_directories(classify_cpp PRIVATE ${stb})
target_link_libraries(classify_cpp PRIVATE offramp::offramp)

add_library(toy MODULE ${repository}/examples/delegate/delegate.cpp)
target_link_libraries(toy PRIVATE offramp::delegate)

add_subdirectory(c)

enable_testing()
set(demo ${repository}/examples/demo)
set(job ${demo}/shapes.onnx ${demo}/star.png ${demo}/labels.txt)
add_test(NAME cpp COMMAND classify_cpp ${job})
add_test(NAME static COMMAND classify_static ${job} $<TARGET_FILE:toy>)
add_test(NAME shared COMMAND classify_shared ${job} $<TARGET_FILE:toy>)
# A warning would say that offramp-driver was not found.
set_tests_properties(cpp static shared PROPERTIES PASS_REGULAR_EXPRESSION "^star\n$")
