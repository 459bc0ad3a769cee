#pragma once

#include "graph/port.h"
#include "offramp/session.h"
#include "ops/type.h"

// An entry's inputs and outputs as its caller is told of them, and as messages name them.

namespace offramp {

/// `axis_names` are those that the model gives an output's sizes, if any.
TensorInfo describe_port(const Port& port, const Type& type, const std::vector<std::string>& axis_names = {});

/// "float32[n,3] or nothing"
std::string type_text(const TensorInfo& info);
/// "x: float32[n,3], y: int64[]"
std::string list_text(const std::vector<TensorInfo>& infos);

}  // namespace offramp
