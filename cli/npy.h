#pragma once

#include <string>
#include <string_view>

#include "offramp/session.h"

namespace offramp::cli {

bool is_npy(std::string_view file);

/// Reads versions 1 to 3 of NumPy's format, in either element order and either byte order.
Tensor decode_npy(std::string_view file);

std::string encode_npy(const Tensor& tensor);

/// Writes each to a file in `folder` that is named after it, and returns their paths.
std::vector<std::string> save_npy_files(const std::vector<NamedTensor>& tensors, const std::filesystem::path& folder);

}  // namespace offramp::cli
