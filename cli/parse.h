#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace offramp::cli {

inline std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

/// Nothing, unless all of `text` is a `T`.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  // Android's libc++ has from_chars only for integers.
  if constexpr (std::is_floating_point_v<T>) {
    std::istringstream stream{std::string(text)};
    return stream >> value && stream.eof() ? std::optional(value) : std::nullopt;
  } else {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
  }
}

template <class T>
std::optional<std::vector<T>> parse_numbers(std::string_view text, char separator) {
  std::vector<T> values;
  std::istringstream parts(std::string(text) + separator);
  for (std::string part; std::getline(parts, part, separator);) {
    const std::optional<T> value = parse_number<T>(trim(part));
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

}  // namespace offramp::cli
