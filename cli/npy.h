#pragma once

#include <string>
#include <string_view>

#include "offramp/tensor.h"

namespace offramp::cli {

/// All that version 1 can hold. Only arrays of records need more.
constexpr size_t kLongestNpyHeader = 65535;

bool is_npy(std::string_view file);

/// Reads versions 1 to 3 of NumPy's format, in either element order and either byte order.
Tensor decode_npy(std::string_view file);

std::string encode_npy(const Tensor& tensor);

}  // namespace offramp::cli
