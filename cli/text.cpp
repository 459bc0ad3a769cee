#include "text.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdio>

namespace offramp::cli {
namespace {

struct Character {
  std::string_view bytes;
  std::optional<char32_t> code;  ///< Absent for a byte that is not UTF-8.
};

Character take_character(std::string_view& text) {
  const auto take = [&](size_t length, std::optional<char32_t> code) {
    const Character character{text.substr(0, length), code};
    text.remove_prefix(length);
    return character;
  };
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return take(1, lead);
  if (length == 1 || length > 4 || length > text.size()) return take(1, std::nullopt);
  char32_t code = lead & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return take(1, std::nullopt);
    code = code << 6 | (byte & 0x3f);
  }
  constexpr char32_t kLeastOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code < kLeastOfLength[length] || code > 0x10ffff || surrogate ? take(1, std::nullopt) : take(length, code);
}

/// The control characters, and those that break a line or turn its direction.
bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string escape(std::string_view text, bool keep_line_feeds) {
  std::string result;
  while (!text.empty()) {
    const auto [bytes, code] = take_character(text);
    if (code && (!is_control(*code) || (keep_line_feeds && *code == '\n'))) {
      result += bytes;
    } else {
      for (const char byte : bytes) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
  }
  return result;
}

size_t width_of(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (!take_character(text).code) return false;
  }
  return true;
}

std::string printable(std::string_view text) { return escape(text, false); }

std::string printable_lines(std::string_view text) { return escape(text, true); }

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

std::string type_text(const TensorInfo& info) {
  std::string sizes;
  for (const Dimension& dimension : info.shape) {
    if (!sizes.empty()) sizes += ',';
    sizes += std::visit([](const auto& size) { return fmt::format("{}", size); }, dimension);
  }
  return fmt::format("{}[{}]", to_string(info.dtype), sizes);
}

std::string type_text(const Tensor& tensor) {
  return type_text(TensorInfo{"", tensor.dtype(), {tensor.shape().begin(), tensor.shape().end()}});
}

std::string inputs_text(const std::vector<NamedTensor>& inputs) {
  std::string text;
  for (const NamedTensor& input : inputs) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", input.name, type_text(input.tensor));
  }
  return text;
}

std::string abridged(const std::vector<std::string>& names, size_t most_shown) {
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), most_shown); ++i) text += (i > 0 ? ", " : "") + names[i];
  return names.size() > most_shown ? fmt::format("{} and {} more", text, names.size() - most_shown) : text;
}

std::string error_text(double error) { return error == 0 ? "0" : fmt::format("{:.1e}", error); }

void print_table(std::string_view alignment, const std::vector<Row>& rows) {
  // One very long name is left to stick out, rather than push every row's later columns away.
  constexpr size_t kWidestColumn = 60;
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::clamp(width_of(printable(row[column])), widths[column], kWidestColumn);
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      const std::string padding(widths[column] - std::min(widths[column], width_of(cell)), ' ');
      if (widths[column] > 0) line += (alignment[column] == 'r' ? padding + cell : cell + padding) + "  ";
    }
    print(line.substr(0, line.find_last_not_of(' ') + 1) + "\n");
  }
}

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

}  // namespace offramp::cli
