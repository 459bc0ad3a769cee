# What a wheel holds beside the package's Python files.
install(TARGETS _native offramp_driver LIBRARY DESTINATION offramp RUNTIME DESTINATION offramp)
install(TARGETS offramp_cli offramp_driver RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
install(DIRECTORY ${PROJECT_BINARY_DIR}/licenses DESTINATION ${SKBUILD_METADATA_DIR} PATTERN GTest.txt EXCLUDE)
# All that a plug-in needs.
install(FILES include/offramp/delegate.h include/offramp/tensor.h DESTINATION offramp/include/offramp)
install(DIRECTORY include/offramp/delegate DESTINATION offramp/include/offramp)

# The wheel needs only glibc, and the libgcc_s that glibc itself loads to end a thread: with a second unwinder linked
# in, that would abort. Fedora keeps the static C++ library in a package that few have installed.
include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ offramp_has_static_libstdcxx)
foreach(target _native offramp_cli offramp_driver)
  target_link_options(${target} PRIVATE $<$<BOOL:${offramp_has_static_libstdcxx}>:-static-libstdc++>
                      LINKER:--gc-sections,--as-needed)
endforeach()

# The module's C++ library must not mix with the one that NumPy or a driver loads.
file(CONFIGURE OUTPUT python/exports.map CONTENT "{ global: PyInit__native; local: *; };\n")
target_link_options(_native PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/python/exports.map)
