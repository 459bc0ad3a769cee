# What `cmake --install` puts under the prefix. No file names the prefix, so the whole may be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS offramp offramp_static offramp_shared offramp_delegate offramp_driver EXPORT offramp
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# The shared library looks for it beside itself.
install(TARGETS offramp_driver RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR})
if(OFFRAMP_CLI)
  install(TARGETS offramp_cli)
endif()
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(DIRECTORY ${PROJECT_BINARY_DIR}/licenses TYPE DOC REGEX "GTest|nanobind|robin-map" EXCLUDE)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/offramp)
write_basic_package_version_file(offramp-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT offramp NAMESPACE offramp:: FILE offramp-targets.cmake DESTINATION ${package})
install(FILES cmake/offramp-config.cmake ${PROJECT_BINARY_DIR}/offramp-config-version.cmake DESTINATION ${package})

function(offramp_pkg_config name language libraries private_libraries)
  foreach(folder BINDIR INCLUDEDIR LIBDIR)
    file(RELATIVE_PATH ${folder} ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_${folder}})
  endforeach()
  configure_file(cmake/offramp.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

set(system_libraries ${CMAKE_DL_LIBS})
if(ANDROID)
  list(APPEND system_libraries log)
endif()
list(JOIN system_libraries " -l" system_flags)
list(JOIN offramp_cxx_libraries " -l" cxx_flags)
offramp_pkg_config(offramp C "-lofframp" "-l${cxx_flags} -pthread -l${system_flags}")
# The shared library has only the C API, and -lofframp would choose it.
offramp_pkg_config(offramp-cpp C++20 "-l:libofframp.a -pthread -l${system_flags}" "")
