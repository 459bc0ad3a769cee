# The program in which an isolated driver runs. The library looks for it beside the file that holds the library's code.
file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
# Linking offramp_offload would bring in the CPU's kernels too.
set(shared call.cpp driver.cpp flat_graph.cpp spec.cpp isolation/channel.cpp)
list(TRANSFORM shared PREPEND ../offload/)
add_executable(offramp_driver ${sources} ${shared})
add_executable(offramp::driver ALIAS offramp_driver)
target_include_directories(offramp_driver PRIVATE ${PROJECT_BINARY_DIR}/layers/offload)
target_compile_definitions(offramp_driver PRIVATE OFFRAMP_VERSION="${PROJECT_VERSION}")
target_compile_options(offramp_driver PRIVATE $<$<CONFIG:Release>:-Os>)
target_link_libraries(offramp_driver PRIVATE offramp_base offramp_delegates Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(offramp_driver PRIVATE LINKER:--wrap=dlopen,--gc-sections,--as-needed)

if(PROJECT_IS_TOP_LEVEL)
  set(folder ${PROJECT_BINARY_DIR}/bin)
elseif(ANDROID AND CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
elseif(CMAKE_RUNTIME_OUTPUT_DIRECTORY)
  set(folder ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
else()
  set(folder ${CMAKE_BINARY_DIR})
endif()
set_target_properties(offramp_driver PROPERTIES OUTPUT_NAME offramp-driver EXPORT_NAME driver
                      RUNTIME_OUTPUT_DIRECTORY ${folder})
if(ANDROID)
  # An app installs only files that are named as libraries, and its libc++ lies beside them.
  set_target_properties(offramp_driver PROPERTIES PREFIX lib SUFFIX .so)
  target_link_options(offramp_driver PRIVATE "LINKER:-rpath,$ORIGIN")
endif()

# Lets the programs and libraries that are built in another folder find it.
function(offramp_link_driver place)
  get_target_property(folder offramp_driver RUNTIME_OUTPUT_DIRECTORY)
  if(NOT ANDROID AND NOT folder STREQUAL place)
    file(MAKE_DIRECTORY ${place})
    file(RELATIVE_PATH program ${place} ${folder}/offramp-driver)
    file(CREATE_LINK ${program} ${place}/offramp-driver SYMBOLIC)
  endif()
endfunction()
