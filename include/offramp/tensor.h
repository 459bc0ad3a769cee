#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace offramp {

enum class DType : uint8_t {
  float32,
  float64,
  float16,
  bfloat16,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  boolean,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  float8_e8m0fnu,
  /// This and the next four are packed, with the first element in the low bits of a byte and no gap between rows.
  float4_e2m1fn,
  int4,
  uint4,
  int2,
  uint2,
  /// Two float32: the real part, then the imaginary one.
  complex64,
};

/// The type's name in NumPy or ml_dtypes: "float32", "bool", "int4".
std::string_view to_string(DType dtype);

/// The size of one element, in bits.
int bit_width(DType dtype);

/// The element type that the C++ type `T` holds.
template <class T>
constexpr DType dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "no element type holds this C++ type");
  if (std::is_same_v<T, bool>) return DType::boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::float32 : DType::float64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? DType::int8 : DType::uint8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? DType::int16 : DType::uint16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? DType::int32 : DType::uint32;
  return std::is_signed_v<T> ? DType::int64 : DType::uint64;
}

/// What a tensor's integers stand for: (integer - zero point) * scale.
struct Quantization {
  /// One of each for the whole tensor, or one for each index along `axis`.
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int64_t axis = 0;
};

class StoredTensor;

/// A dense array in row-major order. Copies of a Tensor share its elements.
class Tensor {
 public:
  /// No tensor at all: it converts to false.
  Tensor() = default;

  /// Allocates the elements, and leaves them unset.
  Tensor(DType dtype, std::vector<int64_t> shape);

  /// Reads `data` in place, and never writes to it. It must outlive the view, which `owner` can see to.
  static Tensor view(DType dtype, std::vector<int64_t> shape, const void* data, std::shared_ptr<const void> owner = {});

  /// A copy of `values`, whose number must fit `shape`.
  template <class T>
  static Tensor from(const std::vector<int64_t>& shape, const std::vector<T>& values) {
    return copy_of(dtype_of<T>(), shape, values.data(), values.size());
  }

  explicit operator bool() const { return present_; }
  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  /// The number of elements.
  int64_t size() const { return size_; }
  size_t byte_size() const;

  const void* data() const { return stored_ ? stored_data() : data_.get(); }
  /// Throws for a view.
  void* mutable_data();

  /// The elements. Throws unless they are of type `T`, and aligned for it.
  template <class T>
  std::span<const T> values() const {
    expect_elements(dtype_of<T>());
    return {static_cast<const T*>(data()), static_cast<size_t>(size_)};
  }

  template <class T>
  std::span<T> mutable_values() {
    expect_elements(dtype_of<T>());
    return {static_cast<T*>(mutable_data()), static_cast<size_t>(size_)};
  }

  /// The same elements under another shape of the same size.
  Tensor reshaped(std::vector<int64_t> shape) const;

  /// A copy with elements of its own.
  Tensor clone() const;

 private:
  friend class StoredTensor;

  const void* stored_data() const;
  static Tensor copy_of(DType dtype, std::vector<int64_t> shape, const void* data, size_t count);
  void expect_elements(DType dtype) const;

  std::shared_ptr<const void> data_;
  /// In place of `data_`, for a constant of a compiled model.
  std::shared_ptr<StoredTensor> stored_;
  std::vector<int64_t> shape_;
  int64_t size_ = 0;
  DType dtype_ = DType::float32;
  bool present_ = false;
  bool writable_ = false;
};

}  // namespace offramp
