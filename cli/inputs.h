#pragma once

#include <functional>
#include <string>
#include <vector>

#include "offramp/session.h"
#include "options.h"

namespace offramp::cli {

/// The inputs that `-i` gives, in the model's order. Each input must be given.
std::vector<NamedTensor> read_inputs(const Session& session, const Options& options);

struct Inputs {
  std::vector<NamedTensor> tensors;
  /// The names of those that `-i` does not give.
  std::vector<std::string> made_up{};
};

/// The same, with those that are not given made up: random floats in 0..1, and ones of other types or, if `attempt`
/// throws for those, zeros. Returns the inputs that it took.
Inputs try_inputs(const Session& session, const Options& options, const std::function<void(const Inputs&)>& attempt);

}  // namespace offramp::cli
