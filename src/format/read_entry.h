#pragma once

#include "format/read_data.h"
#include "graph/model.h"

namespace offramp::format {

/// Its ports are checked against its program.
Model::Entry read_entry(const flat::Table& table, const AllWeights& all_weights);

/// One of that entry's variants that may take inputs which need these sizes. Choice 0 is the closest.
std::optional<Model::Entry> read_variant(const flat::Table& table, const AllWeights& all_weights,
                                         const InputSizes& sizes, size_t choice);

}  // namespace offramp::format
