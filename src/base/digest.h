#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace offramp {

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

/// A 128-bit hash of a series of items. It tells contents apart, but is no defence against a forger.
class Digest {
 public:
  Digest();
  ~Digest();

  /// Lengths count too, so that "ab", "c" differs from "a", "bc".
  Digest& add_bytes(const void* bytes, size_t count);
  Digest& add(std::string_view text) { return add_bytes(text.data(), text.size()); }

  template <Number T>
  Digest& add(T number) {
    return add_bytes(&number, sizeof(T));
  }

  template <Number T>
  Digest& add(const std::vector<T>& numbers) {
    return add_bytes(numbers.data(), numbers.size() * sizeof(T));
  }

  /// 32 hexadecimal digits.
  std::string hex() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The 64-bit XXH3 of just these bytes, one part after another.
uint64_t checksum(const std::vector<std::string_view>& parts);

}  // namespace offramp
