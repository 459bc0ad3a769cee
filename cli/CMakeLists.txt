file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_executable(offramp_cli ${sources})
set_target_properties(offramp_cli PROPERTIES OUTPUT_NAME offramp RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(offramp_cli PRIVATE offramp::offramp CLI11::CLI11 ${offramp_fmt} nlohmann_json::nlohmann_json stb::stb)
# Optimising the parser takes longer than it could ever save.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(stb_image.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

include(page/embed.cmake)
embed_page(offramp_cli)
