#include "base/text.h"

#include <algorithm>

#include <fmt/format.h>

namespace offramp {

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '.' ||
         c == '/' || c == '?';
}

std::string quote_if_needed(std::string_view name) {
  // A leading digit starts a number, and a lone underscore is an absent input.
  const bool plain = !name.empty() && name != "_" && (name[0] < '0' || name[0] > '9');
  if (plain && std::ranges::all_of(name, is_name_character)) return std::string(name);
  std::string quoted = "\"";
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    const bool special = c == '"' || c == '\\' || byte < 0x20 || byte == 0x7f;
    special ? quoted += fmt::format("\\x{:02x}", byte) : quoted += c;
  }
  return quoted + '"';
}

std::string describe_node(const std::vector<std::string>& sources, std::string_view name) {
  std::vector<std::string> quoted(sources.size());
  std::ranges::transform(sources, quoted.begin(), quote_if_needed);
  return (sources.size() > 1 ? "nodes " : "node ") + (sources.empty() ? quote_if_needed(name) : join(quoted));
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  return fmt::format("{}", fmt::join(items, separator));
}

}  // namespace offramp
