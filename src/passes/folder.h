#pragma once

#include "graph/graph.h"

namespace offramp::passes {

/// The Folder that runs the CPU's kernels. It leaves alone an op whose output would be far larger than its inputs, or
/// that the call's Ration does not pay for.
std::vector<Tensor> fold_within_ration(const Op& op, Operands inputs, const std::vector<Operand>& outputs);
/// The same with a small Ration for each op, enough for a few passes over its inputs. Placing folds the same weights
/// again for each trial, which would use up the call's.
std::vector<Tensor> fold_if_cheap(const Op& op, Operands inputs, const std::vector<Operand>& outputs);

/// As `folder`, but it does not scale large weights, which would then stay in memory beside their packed form. The CPU
/// scales them as it packs them, straight from the file, and placing them on a device folds them.
Folder sparing_weights(Folder folder);

}  // namespace offramp::passes
