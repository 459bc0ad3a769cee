#pragma once

#include "graph/graph.h"

namespace offramp::passes {

/// A Folder that runs the CPU's kernels. It leaves alone an op whose output would be far larger than its inputs, and
/// those that its cpu::Allowance does not pay for. Its copies share that allowance.
Folder cpu_folder();

/// As `folder`, but it does not scale large weights, which would then stay in memory beside their packed form. The CPU
/// scales them as it packs them, straight from the file, and placing them on a device folds them.
Folder sparing_weights(Folder folder);

}  // namespace offramp::passes
