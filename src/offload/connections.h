#pragma once

#include "offload/units.h"
#include "offramp/session.h"

namespace offramp::offload {

/// Sets the `inputs` and `outputs` of the node that stands for a step. `prefix` comes before the tensors' names.
void list_tensors(NodeInfo& node, const Step& step, const Program& program, const std::string& prefix);
/// The same for a unit, which reads through the shared steps.
void list_tensors(NodeInfo& node, const Units& units, size_t unit, const std::string& prefix);

}  // namespace offramp::offload
