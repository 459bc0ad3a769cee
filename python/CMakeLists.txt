find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(CMAKE_UNITY_BUILD OFF)  # for nanobind's own sources
nanobind_add_module(_native native.cpp NB_SUPPRESS_WARNINGS NOSTRIP)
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

if(SKBUILD)
  install(TARGETS _native offramp_driver LIBRARY DESTINATION offramp RUNTIME DESTINATION offramp)
  # All that a plug-in needs.
  set(headers ${PROJECT_SOURCE_DIR}/include/offramp)
  install(FILES ${headers}/delegate.h ${headers}/tensor.h DESTINATION offramp/include/offramp)
  install(DIRECTORY ${headers}/delegate DESTINATION offramp/include/offramp)
endif()
