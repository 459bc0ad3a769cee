# Each library comes from the enclosing project or the system where they have it, and otherwise from a pinned release.
include(FetchContent)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)  # unpacked files are as new as their unpacking
endif()

# Copies the first file that matches a pattern to <build>/licenses, which is installed with the compiled code.
function(offramp_keep_licence name)
  file(GLOB found ${ARGN})
  if(found)
    list(GET found 0 licence)
    file(REAL_PATH ${licence} licence)
    configure_file(${licence} ${PROJECT_BINARY_DIR}/licenses/${name}.txt COPYONLY)
  elseif(PROJECT_IS_TOP_LEVEL)
    message(WARNING "The licence of ${name} was not found. Add it before passing this build on to others.")
  endif()
endfunction()

# offramp_dependency(<package> <target> APT <Debian's package> GITHUB <repository> <tag or commit>
#                    [MINIMUM <version>] [HEADERS <folder>])
# HEADERS is for a header-only library, whose own build is absent or unwanted.
function(offramp_dependency package target)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "APT;MINIMUM;HEADERS" "GITHUB")
  if(NOT TARGET ${target})
    find_package(${package} ${arg_MINIMUM} QUIET)
    set(offramp_${package}_version ${${package}_VERSION} PARENT_SCOPE)
  endif()
  if(TARGET ${target})
    string(TOLOWER ${package} name)
    offramp_keep_licence(${package} /usr/share/doc/${arg_APT}/copyright /usr/share/licenses/${name}*/LICENSE*)
    return()
  endif()

  # Downloaded here, because FetchContent's own failure is pages that do not say what to install.
  list(POP_FRONT arg_GITHUB repository revision)
  set(url https://github.com/${repository}/archive/${revision}.tar.gz)
  set(archive ${PROJECT_BINARY_DIR}/downloads/${package}-${revision}.tar.gz)
  if(NOT EXISTS ${archive})
    message(STATUS "${package} is not installed: downloading ${url}")
    file(DOWNLOAD ${url} ${archive}.partial STATUS status TLS_VERIFY ON TIMEOUT 300 INACTIVITY_TIMEOUT 30)
    list(POP_FRONT status code reason)
    if(NOT code EQUAL 0)
      string(JOIN " " wanted ${package} ${arg_MINIMUM})
      message(SEND_ERROR "Offramp needs ${wanted}, which is not installed and cannot be downloaded (${reason}). "
                         "On Debian or Ubuntu:\n  sudo apt install ${arg_APT}\n")
      set(offramp_lacks_libraries ON PARENT_SCOPE)
      return()
    endif()
    file(RENAME ${archive}.partial ${archive})
  endif()

  if(arg_HEADERS)
    set(no_build SOURCE_SUBDIR no-such-folder)
  endif()
  FetchContent_Declare(${package} URL ${archive} ${no_build})
  FetchContent_MakeAvailable(${package})
  FetchContent_GetProperties(${package} SOURCE_DIR source)
  offramp_keep_licence(${package} ${source}/LICENSE*)
  if(arg_HEADERS)
    add_library(${target} INTERFACE IMPORTED)
    target_include_directories(${target} INTERFACE ${source}/${arg_HEADERS})
  else()
    # Build and install only what we link.
    set_property(DIRECTORY ${source} PROPERTY EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

# The downloaded libraries' options, as plain variables that leave an enclosing project's cache alone.
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
set(CMAKE_POLICY_DEFAULT_CMP0126 NEW)
set(FMT_SYSTEM_HEADERS ON)
set(HWY_ENABLE_CONTRIB OFF)
set(HWY_ENABLE_EXAMPLES OFF)
set(HWY_ENABLE_INSTALL OFF)
set(HWY_ENABLE_TESTS OFF)

find_package(Threads REQUIRED)
# What the C++ compiler links unasked, and a C compiler does not.
set(offramp_cxx_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER offramp_cxx_libraries INCLUDE REGEX "^((std)?c\\+\\+.*|m)$")

offramp_dependency(fmt fmt::fmt APT libfmt-dev GITHUB fmtlib/fmt 9.1.0 MINIMUM 9)
offramp_dependency(hwy hwy::hwy APT libhwy-dev GITHUB google/highway 1.0.3 MINIMUM 1.0.3)
offramp_dependency(xxHash xxHash::headers APT libxxhash-dev GITHUB Cyan4973/xxHash v0.8.1 HEADERS .)
offramp_dependency(FlatBuffers FlatBuffers::headers APT libflatbuffers-dev GITHUB google/flatbuffers v2.0.8
                   MINIMUM 2.0.8 HEADERS include)

if(NOT OFFRAMP_RUNTIME_ONLY)
  offramp_dependency(protozero protozero::protozero APT libprotozero-dev GITHUB mapbox/protozero v1.7.1 HEADERS include)
endif()
if(OFFRAMP_CLI)
  offramp_dependency(CLI11 CLI11::CLI11 APT libcli11-dev GITHUB CLIUtils/CLI11 v2.6.2 MINIMUM 2.1 HEADERS include)
  offramp_dependency(nlohmann_json nlohmann_json::nlohmann_json APT nlohmann-json3-dev GITHUB nlohmann/json v3.11.2
                     MINIMUM 3.10 HEADERS single_include)
endif()
if(OFFRAMP_CLI OR OFFRAMP_EXAMPLES)
  offramp_dependency(stb stb::stb APT libstb-dev GITHUB nothings/stb 013ac3beddff3dbffafd5177e7972067cd2b5083 HEADERS .)
endif()
if(OFFRAMP_TESTS)
  offramp_dependency(GTest GTest::gtest_main APT libgtest-dev GITHUB google/googletest release-1.12.1 MINIMUM 1.11)
endif()

if(offramp_lacks_libraries)
  message(FATAL_ERROR "Install the libraries that are named above, and try again.")
endif()

# Highway's own build gives its target another name than its installed package does.
if(NOT TARGET hwy::hwy)
  add_library(hwy::hwy ALIAS hwy)
  set_property(TARGET hwy PROPERTY INTERFACE_SYSTEM_INCLUDE_DIRECTORIES $<TARGET_PROPERTY:hwy,SOURCE_DIR>)
endif()

# fmt is compiled in, so that nothing built here needs libfmt.so. Compiling it once is quicker than in every file, but
# takes knowing the version's insides.
if(offramp_fmt_version MATCHES "^9\\." AND NOT OFFRAMP_RUNTIME_ONLY)
  set(offramp_fmt offramp_fmt9)
  add_library(offramp_fmt9 STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/fmt9.cpp)
  target_include_directories(offramp_fmt9 SYSTEM PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(offramp_fmt9 PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_COMPILE_DEFINITIONS>)
elseif(TARGET fmt::fmt-header-only)
  set(offramp_fmt fmt::fmt-header-only)
else()
  set(offramp_fmt fmt::fmt)  # an enclosing project may have only this
endif()
