#pragma once

#include "passes/folder.h"
#include "passes/manager.h"

namespace offramp::passes {

/// Runs all the portable passes, and leaves no dead nodes.
void optimise(Graph& graph, const ManagerOptions& options);
/// At OFFRAMP_LOG=debug it verifies and dumps after each pass.
void optimise(Graph& graph);

}  // namespace offramp::passes
