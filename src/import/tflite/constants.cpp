#include "import/tflite/constants.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/watch.h"
#include "import/tflite/sparse.h"

namespace offramp::tflite {
namespace {

/// The first element is in the lowest bits.
Tensor unpack(const TensorDef& tensor, std::string_view data) {
  const int bits = tensor.type.packed_bits;
  Tensor result(tensor.dtype(), tensor.shape);
  auto* elements = static_cast<uint8_t*>(result.mutable_data());
  const int sign = result.dtype() == DType::int8 ? 1 << (bits - 1) : 0;
  for (int64_t i = 0; i < result.size(); ++i) {
    const int value = static_cast<uint8_t>(data[i * bits / 8]) >> (i * bits % 8) & ((1 << bits) - 1);
    elements[i] = static_cast<uint8_t>((value ^ sign) - sign);
  }
  return result;
}

Tensor load(const File& file, const TensorDef& tensor, std::string_view data) {
  if (const Table sparsity = tensor.table.table(field::tensor::sparsity)) {
    require_supported(tensor.type.packed_bits == 0, "it is sparse, and of {}", tensor.type.name);
    Tensor dense = filled(file, tensor.shape, tensor_from_ints(tensor.dtype(), {}, {0}));
    scatter_sparse(sparsity, data, dense);
    return dense;
  }
  const int64_t count = element_count(tensor.shape);
  if (data.empty() && count > 0) return {};
  const int bits = tensor.type.packed_bits ? tensor.type.packed_bits : bit_width(tensor.dtype());
  if (data.size() * 8 / bits < static_cast<uint64_t>(count)) {
    fail(ErrorCode::invalid_model, "it has {} bytes, too few for {}{}", data.size(), tensor.type.name,
         to_string(tensor.shape));
  }
  if (tensor.type.packed_bits) return unpack(tensor, data);
  return Tensor::view(tensor.dtype(), tensor.shape, data.data(), file.owner());
}

}  // namespace

Tensor filled(const File& file, const Ints& shape, const Tensor& element) {
  const size_t width = element.byte_size();
  file.imply(element_count(shape), width);
  Tensor result(element.dtype(), shape);
  auto* bytes = static_cast<char*>(result.mutable_data());
  const size_t total = result.byte_size();
  if (total > 0) std::memcpy(bytes, element.data(), width);
  for (size_t done = width; done < total; done *= 2) {
    stop_if_asked();
    std::memcpy(bytes + done, bytes, std::min(done, total - done));
  }
  return result;
}

Tensor load_constant(const File& file, const TensorDef& tensor) {
  tensor.dtype();
  const std::string_view data = file.data_of(tensor);
  try {
    return load(file, tensor, data);
  } catch (const Error& error) {
    fail(error.code(), "tensor {}: {}", quote_if_needed(tensor.name), error.what());
  }
}

}  // namespace offramp::tflite
