#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "capi/errors.h"

// Reading the structs that start with their size, from callers that were built against any release.

namespace offramp::capi {

/// What a `struct_size` of 0 stands for. These never change. To add a field, append it so that it leaves no padding,
/// and let zero mean what callers got without it. It must lie past the old `sizeof`, which may end in padding where
/// pointers have 32 bits.
template <class T>
constexpr size_t kFirstSize = 0;

#define FIRST_ENDED_WITH(type, field) \
  template <>                         \
  inline constexpr size_t kFirstSize<type> = offsetof(type, field) + sizeof(decltype(type::field))  // NOLINT
FIRST_ENDED_WITH(offramp_model, size);
FIRST_ENDED_WITH(offramp_state, input);
FIRST_ENDED_WITH(offramp_session_options, tracer_context);
FIRST_ENDED_WITH(offramp_input, items);
FIRST_ENDED_WITH(offramp_output_buffer, byte_size);
FIRST_ENDED_WITH(offramp_run_options, cancel);
FIRST_ENDED_WITH(offramp_input_shape, shape);
FIRST_ENDED_WITH(offramp_compile_options, target);
#undef FIRST_ENDED_WITH

/// Copies item `index` of the caller's array over `known`, which is zeroed. Throws `invalid_input` for a size that no
/// struct has, and `unsupported` where a field is set that this release does not know.
void read_sized(const void* array, size_t index, size_t first_size, std::span<std::byte> known, std::string_view what);

/// Null gives the defaults.
template <class T>
T read_struct(const T* given, std::string_view what, size_t index = 0) {
  static_assert(kFirstSize<T> > 0);
  T known{};
  if (given) read_sized(given, index, kFirstSize<T>, std::as_writable_bytes(std::span(&known, 1)), what);
  return known;
}

/// An array that may be null only if it is empty.
template <class T>
std::span<T> read_array(T* items, size_t count, std::string_view what) {
  return {count > 0 ? not_null(items, what) : nullptr, count};
}

template <class T>
std::vector<T> read_structs(const T* given, size_t count, std::string_view what) {
  std::vector<T> known(read_array(given, count, what).size());
  for (size_t i = 0; i < count; ++i) known[i] = read_struct(given, what, i);
  return known;
}

}  // namespace offramp::capi
