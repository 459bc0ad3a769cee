#pragma once

#include "format/read_data.h"
#include "graph/graph.h"

namespace offramp::format {

/// Infers and checks every type anew, so a file cannot mislead a kernel about one.
Graph read_program(const flat::Table& table, const AllWeights& all_weights);

}  // namespace offramp::format
