#pragma once

#include <span>
#include <string>

#include "base/flatbuffer.h"

// Reading the kinds of field that many of a file's tables have.

namespace offramp::format {

/// What `read` makes of each table in a field.
template <class Read>
auto read_each(const flat::Table& parent, int field, const Read& read) {
  const flat::Tables tables = parent.tables(field);
  std::vector<decltype(read(parent))> items;
  items.reserve(tables.size());
  for (int64_t i = 0; i < tables.size(); ++i) items.push_back(read(tables.at(i, "table")));
  return items;
}

inline std::string read_string(const flat::Table& table, int field) { return std::string(table.bytes(field)); }

std::vector<std::string> read_texts(const flat::Table& table, int field);

/// Throws `unsupported`, for a name that this release does not know.
[[noreturn]] void refuse_newer(std::string_view what, std::string_view name);

/// The place of `name` among `names`. Any other is taken to be of a newer release.
size_t find_name(std::span<const std::string_view> names, std::string_view name, std::string_view what);

}  // namespace offramp::format
