#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace offramp::cli {

/// All of a file or a pipe.
std::string read_file(const std::filesystem::path& path, size_t most_mebibytes);

/// Makes the folders on the way. A file is replaced whole or not at all: until then the bytes are beside it, in one
/// whose name ends with ".partial". A pipe or a device is written as it is.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace offramp::cli
