#include "offload/edge.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "base/error.h"
#include "kernels/table.h"
#include "kernels/vector.h"
#include "offload/masks.h"

namespace offramp::offload {
namespace {

template <class From, class To, class Function>
void map_elements(const void* from, void* to, int64_t count, const Function& function) {
  for (int64_t i = 0; i < count; ++i) static_cast<To*>(to)[i] = convert<To>(function(load_unaligned<From>(from, i), i));
}

template <class From, class To>
void cast_elements(const void* from, void* to, int64_t count,
                   void (*vector_loop)(const std::byte*, std::byte*, int64_t) = nullptr) {
  if (vector_loop) return vector_loop(static_cast<const std::byte*>(from), static_cast<std::byte*>(to), count);
  map_elements<From, To>(from, to, count, [](From element, int64_t) { return element; });
}

void flip_signs(const void* from, void* to, int64_t count) {
  map_elements<uint8_t, uint8_t>(from, to, count, [](uint8_t byte, int64_t) { return byte ^ 0x80; });
}

template <class From, class To>
void check_integers(const Edge& edge, const void* from, void* to) {
  map_elements<From, To>(from, to, edge.count, [&](int64_t element, int64_t place) {
    if (!edge.bounds.empty()) {
      const int64_t size = edge.bounds[place % edge.bounds.size()];
      if (element < (edge.wraps ? -size : 0) || element >= size) {
        fail(ErrorCode::invalid_input, "{} cannot run on these inputs: the index {} is out of range for a size of {}",
             edge.reader, element, size);
      }
      element += element < 0 ? size : 0;
    }
    if (element != static_cast<To>(element)) fail(ErrorCode::device, "{} does not fit the device's int32", element);
    return element;
  });
}

}  // namespace

std::optional<float> Edge::find_misfit(const void* elements) const {
  if (!half) return std::nullopt;
  const std::span values(static_cast<const float*>(elements), count);
  const auto found = std::ranges::find_if(values, [&](float value) { return overflows_half(value, mask); });
  return found == values.end() ? std::nullopt : std::optional(*found);
}

void Edge::to_device(const void* from, void* to) const {
  const auto narrow = [](float element, int64_t) { return narrow_mask(element); };
  if (mask && on_device == DType::float16) return map_elements<float, Float16>(from, to, count, narrow);
  if (mask) return map_elements<float, float>(from, to, count, narrow);
  switch (on_cpu) {
    case DType::float32:
      return cast_elements<float, Float16>(from, to, count, kernels::chosen_table().vector.to_float16);
    case DType::int8: return flip_signs(from, to, count);
    case DType::int32: return check_integers<int32_t, int32_t>(*this, from, to);
    default: break;
  }
  if (on_device == DType::int32) return check_integers<int64_t, int32_t>(*this, from, to);
  check_integers<int64_t, int64_t>(*this, from, to);
}

void Edge::from_device(const void* from, void* to) const {
  if (on_cpu == DType::int8) return flip_signs(from, to, count);
  if (on_cpu == DType::int64) return cast_elements<int32_t, int64_t>(from, to, count);
  cast_elements<Float16, float>(from, to, count, kernels::chosen_table().vector.from_float16);
}

Tensor Edge::convert(const Tensor& constant) const {
  if (!converts()) return aligned(constant);
  Tensor converted(on_device, constant.shape());
  to_device(aligned(constant).data(), converted.mutable_data());
  return converted;
}

}  // namespace offramp::offload
