#pragma once

#include <unordered_map>

#include "import/onnx/external_data.h"
#include "offramp/tensor.h"

namespace offramp::onnx {

/// From a TensorProto.DataType. Throws `unsupported`, naming it, for one that Offramp lacks.
DType to_dtype(int64_t data_type);

/// Makes Tensors of a model's constants, in place wherever the file has their bytes in a row.
class TensorLoader {
 public:
  /// `owner` keeps the model's bytes alive, and `path` is where they came from.
  TensorLoader(std::shared_ptr<const void> owner, std::filesystem::path path)
      : owner_(std::move(owner)), external_(std::move(path)) {}

  /// Each is made once, however many calls and bodies ask for it.
  Tensor load(const TensorProto& proto);

 private:
  Tensor load_elements(const TensorProto& proto);
  Tensor load_sparse(const TensorProto& proto);

  std::shared_ptr<const void> owner_;
  ExternalData external_;
  std::unordered_map<const TensorProto*, Tensor> loaded_;
  /// Of all the sparse tensors so far, once dense.
  size_t implied_bytes_ = 0;
};

}  // namespace offramp::onnx
