#pragma once

#include "base/flatbuffer.h"
#include "base/stored_tensor.h"

// What lies in a file's data, which follows its program. `root` is the File table.

namespace offramp::format {

using AllWeights = std::vector<std::shared_ptr<StoredTensor>>;

AllWeights read_weights(const flat::Table& root, const SharedBytes& data);

std::map<std::string, SharedBytes> read_bundles(const flat::Table& root, const SharedBytes& data);

/// `table` is a Tensor that refers to weights.
Tensor read_constant(const flat::Table& table, const AllWeights& all_weights);

}  // namespace offramp::format
