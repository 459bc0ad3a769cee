#include "base/elements.h"

#include "base/budget.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "base/stored_tensor.h"
#include "base/tiny.h"

namespace offramp {
namespace {

template <class To>
std::vector<To> read_all(const Tensor& tensor) {
  check_fits_in_memory(tensor.size() * sizeof(To));
  std::vector<To> values(tensor.size());
  const DType dtype = tensor.dtype();
  Tensor stored = tensor;
  if (is_packed(dtype)) {
    stored = Tensor(unpacked_type(dtype), tensor.shape());
    unpack(dtype, tensor.data(), tensor.size(), static_cast<uint8_t*>(stored.mutable_data()));
  }
  if (is_tiny_float(dtype)) {
    const auto* codes = static_cast<const uint8_t*>(stored.data());
    for (size_t i = 0; i < values.size(); ++i) values[i] = convert<To>(decode_tiny_float(dtype, codes[i]));
    return values;
  }
  visit_dtype(stored.dtype(), [&]<class T>(T) {
    for (int64_t i = 0; i < tensor.size(); ++i) values[i] = convert<To>(load_unaligned<T>(stored.data(), i));
  });
  return values;
}

template <class From>
Tensor write_all(DType dtype, Ints shape, const std::vector<From>& values) {
  require(element_count(shape) == values.size(), "{} values do not fill the shape {}", values.size(), to_string(shape));
  Tensor tensor(dtype, std::move(shape));
  Tensor stored = is_packed(dtype) ? Tensor(unpacked_type(dtype), tensor.shape()) : tensor;
  if (is_tiny_float(dtype)) {
    auto* codes = static_cast<uint8_t*>(stored.mutable_data());
    for (const From value : values) *codes++ = encode_tiny_float(dtype, convert<double>(value));
  } else if (dtype == DType::complex64) {
    auto* parts = static_cast<std::array<float, 2>*>(stored.mutable_data());
    for (const From value : values) *parts++ = {convert<float>(value), 0};
  } else {
    visit_dtype(stored.dtype(), [&]<class T>(T) {
      auto* elements = static_cast<T*>(stored.mutable_data());
      for (const From value : values) *elements++ = convert<T>(value);
    });
  }
  if (is_packed(dtype)) pack(dtype, static_cast<const uint8_t*>(stored.data()), tensor.size(), tensor.mutable_data());
  return tensor;
}

}  // namespace

bool is_aligned(const Tensor& tensor) {
  return StoredTensor::of(tensor) || reinterpret_cast<uintptr_t>(tensor.data()) % byte_size(tensor.dtype()) == 0;
}

Tensor aligned(const Tensor& tensor) {
  if (is_aligned(tensor)) return tensor;
  Tensor copy = tensor.clone();
  release_mapped_pages(tensor.data(), tensor.byte_size());
  return copy;
}

Ints to_ints(const Tensor& tensor) { return read_all<int64_t>(tensor); }
std::vector<double> to_doubles(const Tensor& tensor) { return read_all<double>(tensor); }

Tensor tensor_from_ints(DType dtype, Ints shape, const Ints& values) {
  return write_all(dtype, std::move(shape), values);
}

Tensor tensor_from_doubles(DType dtype, Ints shape, const std::vector<double>& values) {
  return write_all(dtype, std::move(shape), values);
}

bool identical(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         (a.data() == b.data() || std::memcmp(a.data(), b.data(), a.byte_size()) == 0);
}

}  // namespace offramp
