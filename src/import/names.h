#pragma once

#include <string>
#include <string_view>

namespace offramp {

/// A graph copies a name many times, so a longer one would let a small file take all the memory there is.
constexpr size_t kLongestName = 1024;

/// `name` if it is within kLongestName. Otherwise its two ends around a hash of it, so that different names still
/// differ.
std::string shortened(std::string_view name);

}  // namespace offramp
