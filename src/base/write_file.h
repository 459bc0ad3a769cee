#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace offramp {

/// Replaces the file by these bytes, whole or not at all, so that those who have mapped the old one keep it. Until then
/// they are in a file without a name or, where the system has none, beside it under the start of its name and
/// ".partial". Throws `io`.
void write_file(const std::filesystem::path& path, const std::vector<std::string_view>& parts);

}  // namespace offramp
