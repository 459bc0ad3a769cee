#include "printable.h"

#include <fmt/core.h>

#include <bit>
#include <optional>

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

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (!take_character(text).code) return false;
  }
  return true;
}

std::string printable(std::string_view text) { return escape(text, false); }

std::string printable_lines(std::string_view text) { return escape(text, true); }

}  // namespace offramp::cli
