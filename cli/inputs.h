#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "offramp/session.h"
#include "options.h"

namespace offramp::cli {

/// The shape in "[NAME=]1x3x224x224".
std::optional<Shape> shape_in(std::string_view argument);

/// The inputs that `-i` gives, in the model's order. Each input must be given.
std::vector<NamedTensor> read_inputs(const Session& session, const Options& options);

using Attempt = std::function<void(const std::vector<NamedTensor>& inputs)>;

/// The same, with those that are not given made up: random floats in 0..1, and ones of other types or, if `attempt`
/// throws for those, zeros. Returns the inputs that it took.
std::vector<NamedTensor> try_inputs(const Session& session, const Options& options, const Attempt& attempt);

/// The inputs that `-i` does not give.
std::vector<std::string> made_up_names(const Session& session, const Options& options);

}  // namespace offramp::cli
