#pragma once

#include <string_view>
#include <vector>

#include "offramp/session.h"
#include "zip.h"

namespace offramp::cli {

/// A .npz file is a zip archive of .npy files. These are those members, by their arrays' names and still packed.
std::vector<ZipMember> npz_arrays(std::string_view file);

Tensor decode_npz_array(const ZipMember& array);

/// Every array, in the file's order.
std::vector<NamedTensor> decode_npz(std::string_view file);

}  // namespace offramp::cli
