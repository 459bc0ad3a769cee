#pragma once

#include "base/flatbuffer.h"
#include "base/stored_tensor.h"
#include "graph/graph.h"

namespace offramp::format {

using AllWeights = std::vector<std::shared_ptr<StoredTensor>>;

/// Infers and checks every type anew, so a file cannot mislead a kernel about one.
Graph read_program(const flat::Table& table, const AllWeights& all_weights);

Tensor read_constant(const flat::Table& table, const AllWeights& all_weights);

/// The place of `name` among `names`. Any other is taken to be of a newer release.
size_t find_name(std::span<const std::string_view> names, std::string_view name, std::string_view what);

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

}  // namespace offramp::format
