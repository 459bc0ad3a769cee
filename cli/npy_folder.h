#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "offramp/session.h"

namespace offramp::cli {

/// Writes each to a file in `folder` that is named after it, and returns their paths.
std::vector<std::string> save_npy_files(const std::vector<NamedTensor>& tensors, const std::filesystem::path& folder);

}  // namespace offramp::cli
