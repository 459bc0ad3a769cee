# Puts the page's files together as one string in page_template.cpp, which `target` then compiles.
function(embed_page target)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  # Each script uses those before it.
  foreach(name text profile layout canvas graph memory table lists details main)
    file(READ ${folder}/${name}.js text)
    string(APPEND script "${text}\n")
  endforeach()
  file(READ ${folder}/page.css style)
  file(READ ${folder}/page.html page)
  string(CONFIGURE "${page}" page @ONLY)
  file(GLOB files ${folder}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})

  set(source ${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include <string_view>

namespace offramp::cli {
extern const std::string_view kPageTemplate = R"page(@page@)page";
}
]])
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
