#pragma once

#include "graph/graph.h"

// A body is a graph of its own, which sees only its inputs. Where it gives two of their sizes one name, its node's
// arguments must agree in them.

namespace offramp {

/// As `Graph::append`, for any op: an If has two bodies, a Loop one, and others none.
Node& append_with_bodies(Graph& graph, Op op, Values inputs, std::vector<Graph> bodies,
                         const std::vector<std::string>& output_names = {});

}  // namespace offramp
