# One library a folder. Each sees the folders that it links and no others, so that breaking the layers fails to compile.
function(offramp_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "WITHOUT" "USES;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp ${name}/*.h)
  if(layer_WITHOUT)
    list(FILTER sources EXCLUDE REGEX "/${name}/(${layer_WITHOUT})")
  endif()
  set(root ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${root}/${name} SYMBOLIC)
  add_library(offramp_${name} STATIC ${sources})
  set_target_properties(offramp_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(offramp_${name} PUBLIC ${root} ${PROJECT_SOURCE_DIR}/include)
  list(TRANSFORM layer_USES PREPEND offramp_)
  target_link_libraries(offramp_${name} PUBLIC ${layer_USES} PRIVATE ${layer_PRIVATE})
endfunction()

offramp_layer(base PRIVATE xxHash::headers FlatBuffers::headers)
offramp_layer(ops USES base)
offramp_layer(graph USES ops)
offramp_layer(program USES graph)
offramp_layer(format USES program PRIVATE FlatBuffers::headers)
offramp_layer(kernels USES base WITHOUT simd/)
offramp_layer(cpu USES program kernels PRIVATE Threads::Threads)
offramp_layer(passes USES graph cpu)
offramp_layer(offload USES passes cpu PRIVATE offramp_delegates ${CMAKE_DL_LIBS})
if(OFFRAMP_RUNTIME_ONLY)
  offramp_layer(runtime USES format offload WITHOUT "translate.cpp|checks/diff.cpp|compile/")
else()
  offramp_layer(import USES graph PRIVATE protozero::protozero)
  offramp_layer(export USES program PRIVATE protozero::protozero)
  offramp_layer(runtime USES import export format offload WITHOUT runtime_only.cpp)
endif()

# These have no hot loops, and -O3 would only make them larger and slower to build.
foreach(layer ops graph import export program format passes offload runtime)
  if(TARGET offramp_${layer} AND CMAKE_CXX_FLAGS_RELEASE MATCHES "-O3")
    target_compile_options(offramp_${layer} PRIVATE $<$<CONFIG:Release>:$<IF:$<BOOL:${OFFRAMP_RUNTIME_ONLY}>,-Os,-O2>>)
  endif()
endforeach()

if(OFFRAMP_RUNTIME_ONLY)
  # Most of these layers only prepares work, and -O3 inlines all that. Their few loops are still vectorised.
  foreach(layer base cpu)
    target_compile_options(offramp_${layer} PRIVATE $<$<CONFIG:Release>:-O2> $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
  endforeach()
endif()

target_link_libraries(offramp_base PUBLIC ${offramp_fmt} PRIVATE $<$<PLATFORM_ID:Android>:log>)
target_compile_definitions(offramp_offload PUBLIC OFFRAMP_VERSION="${PROJECT_VERSION}")
# posix_spawn came with Android 9, and the library still loads on 8.1.
target_compile_definitions(offramp_offload PRIVATE $<$<PLATFORM_ID:Android>:__ANDROID_UNAVAILABLE_SYMBOLS_ARE_WEAK__>)

add_subdirectory(child)
add_dependencies(offramp_runtime offramp_driver)

# The loops in kernels/simd are compiled once for each instruction set, each into a namespace of that name. A set that
# adds nothing for floats takes only those in kernels/simd/integer.
function(offramp_instruction_set isa)
  cmake_parse_arguments(PARSE_ARGV 1 set "ONLY_INTEGERS" "" "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS kernels/simd/*.cpp)
  if(set_ONLY_INTEGERS)
    list(FILTER sources INCLUDE REGEX "/kernels/simd/integer/")
  endif()
  add_library(offramp_kernels_${isa} OBJECT ${sources})
  target_include_directories(offramp_kernels_${isa} PRIVATE ${PROJECT_BINARY_DIR}/layers/kernels)
  target_compile_definitions(offramp_kernels_${isa} PRIVATE OFFRAMP_ISA=${isa} HWY_DISABLE_PCLMUL_AES)
  target_compile_options(offramp_kernels_${isa} PRIVATE ${set_UNPARSED_ARGUMENTS})
  # Only Highway's assertions would need its library.
  target_compile_definitions(offramp_kernels_${isa} PRIVATE $<$<CONFIG:Debug,>:HWY_IS_DEBUG_BUILD=0>)
  target_link_libraries(offramp_kernels_${isa} PRIVATE hwy::hwy)
  target_sources(offramp_kernels PRIVATE $<TARGET_OBJECTS:offramp_kernels_${isa}>)
endfunction()

target_link_libraries(offramp_kernels PRIVATE hwy::hwy)
# No kernel throws. At -O1, g++ 12 crashes where a call that might throw returns one of Highway's scalar vectors.
offramp_instruction_set(scalar -DHWY_COMPILE_ONLY_SCALAR -fno-exceptions)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(avx2_flags -DHWY_COMPILE_ONLY_STATIC -mavx2 -mfma -mf16c -mbmi -mbmi2 -mprfchw)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512cd -mavx512vl -mavx512dq -mavx512bw)
  offramp_instruction_set(avx2 ${avx2_flags})
  offramp_instruction_set(avx512 ${avx512_flags})
  offramp_instruction_set(avx512vnni ONLY_INTEGERS ${avx512_flags} -mavx512vnni)
  offramp_instruction_set(amx ONLY_INTEGERS ${avx512_flags} -mavx512vnni -mamx-tile -mamx-int8)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # Under g++, Highway marks its NEON functions +crypto, and they inline only into the like. Nothing here uses those
  # instructions, so the code still runs on processors that lack them.
  offramp_instruction_set(neon -DHWY_COMPILE_ONLY_STATIC -march=armv8-a+crypto)
  offramp_instruction_set(neondot ONLY_INTEGERS -march=armv8.2-a+dotprod)
  offramp_instruction_set(neoni8mm ONLY_INTEGERS -march=armv8.2-a+dotprod+i8mm)
  # Every such processor has NEON, so a model runs on the scalar set only where OFFRAMP_ISA asks for it.
  target_compile_options(offramp_kernels_scalar PRIVATE $<$<AND:$<CONFIG:Release>,$<BOOL:${OFFRAMP_RUNTIME_ONLY}>>:-Os>)
  # With this pass, g++ 12 keeps most of an integer tile's sums on the stack.
  foreach(isa neon neondot neoni8mm)
    target_compile_options(offramp_kernels_${isa} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-pre>)
  endforeach()
endif()

offramp_layer(capi USES runtime)
target_compile_options(offramp_capi PRIVATE $<$<CONFIG:Release>:-Os>)

# What applications link: the public headers, and one archive of all that is compiled above.
get_directory_property(parts BUILDSYSTEM_TARGETS)
get_target_property(delegates offramp_delegates INTERFACE_LINK_LIBRARIES)
if(NOT delegates)
  set(delegates "")
endif()
list(APPEND parts ${delegates})
if(TARGET offramp_fmt9)
  list(APPEND parts offramp_fmt9)
endif()
list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
add_library(offramp STATIC ${parts})
set_target_properties(offramp PROPERTIES LINKER_LANGUAGE CXX ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_compile_features(offramp INTERFACE cxx_std_20)
target_link_libraries(offramp PRIVATE Threads::Threads ${CMAKE_DL_LIBS} $<$<PLATFORM_ID:Android>:log>)
# An enclosing project's own builds of these may keep more in their libraries.
target_link_libraries(offramp PRIVATE $<BUILD_INTERFACE:${offramp_fmt}> $<BUILD_INTERFACE:hwy::hwy>)

# The same archive, for C.
add_library(offramp_static INTERFACE)
target_link_libraries(offramp_static INTERFACE $<LINK_ONLY:offramp> "$<$<LINK_LANGUAGE:C>:${offramp_cxx_libraries}>")

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/capi/exports.map)
add_library(offramp_shared SHARED $<TARGET_OBJECTS:offramp_capi>)
target_link_libraries(offramp_shared PRIVATE offramp_runtime)
target_link_options(offramp_shared PRIVATE LINKER:--version-script=${exports},--gc-sections,--as-needed)
set_target_properties(offramp_shared PROPERTIES OUTPUT_NAME offramp VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINKER_LANGUAGE CXX LINK_DEPENDS ${exports} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
offramp_link_driver(${PROJECT_BINARY_DIR}/lib)

if(OFFRAMP_RUNTIME_ONLY)
  # Optimised together, the cold layers share their templates and lose what nothing calls. The kernels stay apart, since
  # each has flags for its instruction set.
  set(cold base ops graph program format passes offload runtime capi shared driver)
  list(TRANSFORM cold PREPEND offramp_)
  set_target_properties(offramp ${cold} ${delegates} PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
endif()

# A plug-in links none of Offramp's code.
add_library(offramp_delegate INTERFACE)
target_compile_features(offramp_delegate INTERFACE cxx_std_20)
target_link_libraries(offramp_delegate INTERFACE ${CMAKE_DL_LIBS})

# The public targets have the same names in a subproject as from find_package.
foreach(target offramp offramp_static offramp_shared offramp_delegate)
  string(REPLACE offramp_ "" name ${target})
  add_library(offramp::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
