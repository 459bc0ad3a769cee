#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "offramp/delegate/graph.h"

namespace offramp::delegate {

// What a delegate saves is a series of fields, each after its size. A file may hand it any bytes in their place.

constexpr std::string_view kDamagedSave = "what was saved is truncated or damaged";

template <class Size = uint64_t>
void put_field(std::string& bytes, std::string_view field) {
  const auto size = static_cast<Size>(field.size());
  bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append(field);
}

/// These three take from the front of `bytes`, and throw where those are too few.
inline std::string_view take_bytes(std::string_view& bytes, uint64_t count) {
  require(count <= bytes.size(), kDamagedSave);
  const std::string_view part = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return part;
}

template <class T>
T take_value(std::string_view& bytes) {
  T value{};
  take_bytes(bytes, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

template <class Size = uint64_t>
std::string_view take_field(std::string_view& bytes) {
  return take_bytes(bytes, take_value<Size>(bytes));
}

}  // namespace offramp::delegate
