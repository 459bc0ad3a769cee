#pragma once

#include <charconv>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "offramp/session.h"

namespace offramp::cli {

bool is_utf8(std::string_view text);

/// `text` with `\xNN` for the bytes that a terminal would obey rather than show, and for those that are not UTF-8.
std::string printable(std::string_view text);
/// The same, but line feeds stay.
std::string printable_lines(std::string_view text);

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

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
  for (const std::string_view part : split(text, separator)) {
    const std::optional<T> value = parse_number<T>(trim(part));
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

/// "float32[batch,3,224,224]"
std::string type_text(const TensorInfo& info);
std::string type_text(const Tensor& tensor);

/// "image float32[1,3,224,224], ..."
std::string inputs_text(const std::vector<NamedTensor>& inputs);

/// "a, b and 5 more"
std::string abridged(const std::vector<std::string>& names, size_t most_shown = 2);

/// A relative error: "3.1e-04".
std::string error_text(double error);

using Row = std::vector<std::string>;

/// Prints `rows` in columns, made printable. `alignment` has an 'l' or an 'r' for each column.
void print_table(std::string_view alignment, const std::vector<Row>& rows);

/// Errors are left for the end of the command to find.
void print(std::string_view text);

}  // namespace offramp::cli
