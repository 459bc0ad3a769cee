#pragma once

#include "runtime/plan.h"

namespace offramp {

/// Makes an Outlet of each of the results `made` that is the whole of an output. `plan` ends with the outputs.
void open_outlets(Plan& plan, const std::unordered_map<TensorId, Outlet>& made);

}  // namespace offramp
