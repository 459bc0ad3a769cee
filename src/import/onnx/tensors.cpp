#include "import/onnx/tensors.h"

#include <algorithm>

#include "base/budget.h"
#include "base/elements.h"
#include "base/error.h"
#include "base/onnx_types.h"
#include "base/text.h"
#include "import/names.h"

namespace offramp::onnx {
namespace {

int64_t checked_count(const Ints& dims) {
  check_rank(dims.size());
  return element_count(dims);
}

void require_bytes(size_t found, DType dtype, const Ints& dims) {
  const size_t needed = byte_size(dtype, element_count(dims));
  if (found == needed) return;
  fail(ErrorCode::invalid_model, "it has {} bytes of data; {}{} needs {}", found, to_string(dtype), to_string(dims),
       needed);
}

Tensor from_pieces(DType dtype, const Ints& dims, const std::vector<std::string_view>& pieces,
                   const std::shared_ptr<const void>& owner) {
  size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  require_bytes(size, dtype, dims);
  if (pieces.size() == 1) return Tensor::view(dtype, dims, pieces.front().data(), owner);
  Tensor tensor(dtype, dims);
  auto* end = static_cast<char*>(tensor.mutable_data());
  for (const std::string_view piece : pieces) end = std::ranges::copy(piece, end).out;
  return tensor;
}

/// A small float is stored as the integer that has its bits, and packed elements as one integer for each byte.
Tensor from_integers(DType dtype, const Ints& dims, const Ints& values) {
  if (!is_float(dtype) && !is_packed(dtype)) return tensor_from_ints(dtype, dims, values);
  const DType word = bit_width(dtype) == 16 ? DType::uint16 : DType::uint8;
  const auto bits = std::make_shared<Tensor>(tensor_from_ints(word, {std::ssize(values)}, values));
  require_bytes(bits->byte_size(), dtype, dims);
  return Tensor::view(dtype, dims, bits->data(), bits);
}

/// The indices are either positions in the flattened tensor, or rows of coordinates.
Tensor densify(const Tensor& values, const Tensor& indices, const Ints& dims) {
  const size_t width = byte_size(values.dtype());
  const Ints bounds = indices.shape().size() == 2 ? dims : Ints{element_count(dims)};
  require(is_integer(indices.dtype()) && indices.size() == values.size() * bounds.size(),
          "its indices have the shape {}, which does not fit {} values", to_string(indices.shape()), values.size());

  Tensor dense(values.dtype(), dims);
  auto* elements = static_cast<char*>(dense.mutable_data());
  std::fill_n(elements, dense.byte_size(), 0);
  check_fits_in_memory(indices.size() * sizeof(int64_t));
  const Ints coordinates = to_ints(indices);
  auto coordinate = coordinates.begin();
  for (int64_t i = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t bound : bounds) {
      require(*coordinate >= 0 && *coordinate < bound, "index {} is out of range for a size of {}", *coordinate, bound);
      position = position * bound + *coordinate++;
    }
    std::copy_n(static_cast<const char*>(values.data()) + i * width, width, elements + position * width);
  }
  return dense;
}

}  // namespace

DType to_dtype(int64_t data_type) {
  require(data_type > 0, "the element type is not given");
  require_supported(data_type < kOnnxTypes.size(), "the element type number {} is unknown", data_type);
  const auto* found = std::ranges::find(kDTypeNames, kOnnxTypes[data_type]);
  require_supported(found != kDTypeNames.end(), "the element type {} is not supported", kOnnxTypes[data_type]);
  return static_cast<DType>(found - kDTypeNames.begin());
}

Tensor TensorLoader::load_elements(const TensorProto& proto) {
  const DType dtype = to_dtype(proto.data_type);
  const int64_t count = checked_count(proto.dims);
  require_supported(!proto.segmented, "it is stored in segments");
  if (proto.external) {
    const SharedBytes bytes = external_.find(proto.external_data, byte_size(dtype, count));
    return from_pieces(dtype, proto.dims, {bytes.view}, bytes.owner);
  }
  if (proto.raw_data) return from_pieces(dtype, proto.dims, {*proto.raw_data}, owner_);
  if (dtype == DType::float32 || dtype == DType::float64 || dtype == DType::complex64) {
    return from_pieces(dtype, proto.dims, proto.float_data, owner_);
  }
  return from_integers(dtype, proto.dims, proto.int_data);
}

Tensor TensorLoader::load_sparse(const TensorProto& proto) {
  const Tensor values = load_elements(proto);
  require_supported(!is_packed(values.dtype()), "it is a sparse tensor of {}", to_string(values.dtype()));
  const size_t bytes = byte_size(values.dtype(), checked_count(proto.dense_dims));
  if (bytes > kLargestImpliedConstant - implied_bytes_) {
    fail(ErrorCode::limit, "the model's sparse tensors stand for more than {} GiB", kLargestImpliedConstant >> 30);
  }
  implied_bytes_ += bytes;
  const Tensor indices = proto.sparse_indices ? load_elements(*proto.sparse_indices) : Tensor(DType::int64, {0});
  return densify(values, indices, proto.dense_dims);
}

Tensor TensorLoader::load(const TensorProto& proto) {
  if (const auto found = loaded_.find(&proto); found != loaded_.end()) return found->second;
  try {
    return loaded_[&proto] = proto.sparse ? load_sparse(proto) : load_elements(proto);
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", proto.name.empty() ? "its tensor" : "tensor " + quote_if_needed(shortened(proto.name)),
         error.what());
  }
}

}  // namespace offramp::onnx
