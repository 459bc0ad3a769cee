#pragma once

#include <string>
#include <string_view>

namespace offramp::cli {

bool is_utf8(std::string_view text);

/// `text` with `\xNN` for the bytes that a terminal would obey rather than show, and for those that are not UTF-8.
std::string printable(std::string_view text);
/// The same, but line feeds stay.
std::string printable_lines(std::string_view text);

}  // namespace offramp::cli
