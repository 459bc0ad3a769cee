find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(CMAKE_UNITY_BUILD OFF)  # for nanobind's own sources
nanobind_add_module(_native native.cpp STABLE_ABI NB_SUPPRESS_WARNINGS NOSTRIP)
target_link_libraries(_native PRIVATE offramp::offramp)

# <build>/python can go on PYTHONPATH: it holds the module, beside links to the package's sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/offramp)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
offramp_link_driver(${package})
file(GLOB sources CONFIGURE_DEPENDS offramp/*.py offramp/*.pyi offramp/py.typed)
foreach(source ${sources})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

offramp_keep_licence(nanobind ${NB_DIR}/LICENSE ${NB_DIR}-*.dist-info/licenses/LICENSE)
# nanobind brings robin-map, whose licence is only at the top of its files.
file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
string(REGEX REPLACE "\\*/.*" "*/\n" licence "${header}")
file(WRITE ${PROJECT_BINARY_DIR}/licenses/robin-map.txt "${licence}")
