#include "capi/sized.h"

#include <algorithm>
#include <cstring>

#include "offramp/session.h"

namespace offramp::capi {
namespace {

/// A larger size is a field that was never set, and reading that far could crash.
constexpr size_t kLargestStruct = 4096;

size_t size_at(const std::byte* start, size_t first_size) {
  size_t size = 0;
  std::memcpy(&size, start, sizeof(size));
  return size == 0 ? first_size : size;
}

}  // namespace

void read_sized(const void* array, size_t index, size_t first_size, std::span<std::byte> known, std::string_view what) {
  const auto* start = static_cast<const std::byte*>(array);
  const size_t size = size_at(start, first_size);
  if (size % sizeof(size_t) != 0 || size > kLargestStruct) {
    fail(ErrorCode::invalid_input, "{}: struct_size is {}; expected the struct's sizeof, which is {} in this release",
         what, size, known.size());
  }
  // The first release's size would be the wrong stride for a program that is built against a later header.
  if (index > 0 && size_at(start, 0) == 0) {
    fail(ErrorCode::invalid_input, "{}: struct_size is 0; an array of several needs the struct's sizeof", what);
  }
  start += index * size;
  if (size_at(start, first_size) != size) {
    fail(ErrorCode::invalid_input, "{}: struct_size is {} in item {}, and {} in the first", what,
         size_at(start, first_size), index, size);
  }
  const std::byte* unknown = start + std::min(size, known.size());
  const std::byte* set = std::find_if(unknown, start + size, [](std::byte byte) { return byte != std::byte{0}; });
  if (set != start + size) {
    fail(ErrorCode::unsupported, "{}: byte {} is set, in a field that is newer than Offramp {}", what, set - start,
         version());
  }
  std::copy(start, unknown, known.begin());
}

}  // namespace offramp::capi
