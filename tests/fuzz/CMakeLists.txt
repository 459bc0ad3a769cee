option(OFFRAMP_FUZZ "Build the fuzzers, which need Clang" OFF)

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
# The command's readers of arrays, which no library holds.
set(readers npy.cpp npz.cpp printable.cpp stb_image.cpp text.cpp zip.cpp)
list(TRANSFORM readers PREPEND ${PROJECT_SOURCE_DIR}/cli/)
add_library(fuzzed_readers OBJECT ${readers})
set_target_properties(fuzzed_readers PROPERTIES UNITY_BUILD OFF)
target_include_directories(fuzzed_readers PUBLIC ${PROJECT_SOURCE_DIR}/cli)
target_link_libraries(fuzzed_readers PUBLIC offramp ${offramp_fmt} PRIVATE stb::stb)

# Every build knows the objects, so that they are linted with the rest.
add_library(fuzzers OBJECT ${sources})
target_include_directories(fuzzers PRIVATE ..)
target_compile_definitions(fuzzers PRIVATE OFFRAMP_TEST_DRIVERS="${PROJECT_BINARY_DIR}/test-drivers")
target_link_libraries(fuzzers PUBLIC offramp_runtime fuzzed_readers PRIVATE protozero::protozero)

if(NOT OFFRAMP_FUZZ)
  set_target_properties(fuzzers fuzzed_readers PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

add_executable(offramp_fuzz)
target_link_libraries(offramp_fuzz PRIVATE fuzzers fuzzed_readers)
target_link_options(offramp_fuzz PRIVATE -fsanitize=fuzzer)
set_target_properties(offramp_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(offramp_fuzz test_drivers)

# The SIMD loops give no feedback, and nor do the comparisons in the CPU's other loops: it would slow them several times.
get_target_property(delegates offramp_delegates INTERFACE_LINK_LIBRARIES)
set(layers base ops graph import program format cpu passes offload runtime)
list(TRANSFORM layers PREPEND offramp_)
foreach(target fuzzed_readers ${layers} ${delegates})
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()
target_compile_options(offramp_cpu PRIVATE -fno-sanitize-coverage=trace-cmp)

# UBSan's checks on each pointer make the unrolled loops four times as slow to compile, and ASan watches the same.
get_directory_property(targets DIRECTORY ${PROJECT_SOURCE_DIR}/src BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX "^offramp_kernels_")
foreach(target ${targets})
  target_compile_options(${target} PRIVATE -fno-sanitize=alignment,null,object-size,pointer-overflow)
endforeach()
