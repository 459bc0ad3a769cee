# Each folder here is a delegate, which sees only the public headers. It is written as a plug-in is, and is built in by
# giving its entry point a name of its own.
file(GLOB tables CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */delegate.cpp)
list(TRANSFORM tables REPLACE "/.*" "" OUTPUT_VARIABLE names)

set(unknown ${OFFRAMP_DELEGATES})
list(REMOVE_ITEM unknown ${names} all none)
if(unknown)
  message(FATAL_ERROR "OFFRAMP_DELEGATES names ${unknown}; expected all, none, or some of ${names}")
endif()

add_library(offramp_delegates INTERFACE)
foreach(name ${names})
  if(NOT name IN_LIST OFFRAMP_DELEGATES AND NOT "all" IN_LIST OFFRAMP_DELEGATES)
    string(APPEND left_out "\"${name}\", ")
    continue()
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp ${name}/*.h)
  add_library(offramp_${name} STATIC ${sources})
  target_include_directories(offramp_${name} PRIVATE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(offramp_${name} PRIVATE offramp_get_delegate=offramp_${name}_delegate)
  target_compile_options(offramp_${name} PRIVATE $<$<CONFIG:Release>:-Os>)
  target_link_libraries(offramp_${name} PRIVATE ${offramp_fmt} ${CMAKE_DL_LIBS})
  include(${CMAKE_CURRENT_SOURCE_DIR}/${name}/extras.cmake OPTIONAL)
  target_link_libraries(offramp_delegates INTERFACE offramp_${name})
  string(APPEND built_in "  EACH(offramp_${name}_delegate) \\\n")
endforeach()

file(CONFIGURE OUTPUT generated/built_in_delegates.h @ONLY
     CONTENT "#define OFFRAMP_BUILT_IN(EACH) \\\n@built_in@\n#define OFFRAMP_LEFT_OUT @left_out@\n")
target_include_directories(offramp_delegates INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/generated)
