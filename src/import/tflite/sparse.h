#pragma once

#include "import/tflite/file.h"

namespace offramp::tflite {

/// Puts the elements that `data` lists into their places in `dense`, as a SparsityParameters table gives them.
void scatter_sparse(const Table& sparsity, std::string_view data, Tensor& dense);

}  // namespace offramp::tflite
