#include "offramp/tensor.h"

#include <cstring>

#include "base/dtype.h"
#include "base/elements.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/sizes.h"
#include "base/stored_tensor.h"

namespace offramp {

Tensor::Tensor(DType dtype, std::vector<int64_t> shape)
    : shape_(std::move(shape)), size_(element_count(shape_)), dtype_(dtype), present_(true), writable_(true) {
  data_ = allocate(byte_size());
}

Tensor Tensor::view(DType dtype, std::vector<int64_t> shape, const void* data, std::shared_ptr<const void> owner) {
  if (element_count(shape) == 0) return {dtype, std::move(shape)};
  if (!data) fail(ErrorCode::invalid_input, "a view of shape {} was given a null pointer", to_string(shape));
  Tensor tensor;
  tensor.data_ = std::shared_ptr<const void>(std::move(owner), data);
  tensor.size_ = element_count(shape);
  tensor.shape_ = std::move(shape);
  tensor.dtype_ = dtype;
  tensor.present_ = true;
  return tensor;
}

Tensor Tensor::copy_of(DType dtype, std::vector<int64_t> shape, const void* data, size_t count) {
  if (element_count(shape) != count) {
    fail(ErrorCode::invalid_input, "{} values do not fill the shape {}", count, to_string(shape));
  }
  Tensor tensor(dtype, std::move(shape));
  if (count > 0) std::memcpy(tensor.mutable_data(), data, tensor.byte_size());
  return tensor;
}

size_t Tensor::byte_size() const { return offramp::byte_size(dtype_, size_); }

const void* Tensor::stored_data() const { return stored_->elements(); }

void* Tensor::mutable_data() {
  if (!writable_) fail(ErrorCode::invalid_input, "a view cannot be written to; clone() it first");
  return const_cast<void*>(data_.get());
}

Tensor Tensor::reshaped(std::vector<int64_t> shape) const {
  if (element_count(shape) != size_) {
    fail(ErrorCode::invalid_input, "a tensor of shape {} cannot take the shape {}", to_string(shape_),
         to_string(shape));
  }
  Tensor tensor = *this;
  tensor.shape_ = std::move(shape);
  return tensor;
}

Tensor Tensor::clone() const { return present_ ? copy_of(dtype_, shape_, data(), size_) : Tensor(); }

void Tensor::expect_elements(DType dtype) const {
  if (dtype != dtype_) {
    fail(ErrorCode::invalid_input, "the tensor holds {}, not {}", to_string(dtype_), to_string(dtype));
  }
  if (!is_aligned(*this)) fail(ErrorCode::invalid_input, "the tensor's elements are not aligned; clone() it first");
}

}  // namespace offramp
