#pragma once

#include "offramp/diff.h"
#include "program/program.h"
#include "runtime/machine.h"

namespace offramp::checks {

/// `inputs` are as `Executor::run` takes them.
Diff diff(const std::string& entry, const Program& program, const std::vector<Tensor>& inputs, Machine& machine);

}  // namespace offramp::checks
