#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "offramp/session.h"
#include "options.h"

namespace offramp::cli {

/// The shape in "[NAME=]1x3x224x224".
std::optional<Shape> shape_in(std::string_view argument);

bool fits(const Shape& shape, const TensorInfo& input);

/// Nothing, if any dimension is dynamic.
std::optional<Shape> fixed_shape(const TensorInfo& input);

/// The sizes that dynamic dimensions have been given, by name.
using Sizes = std::map<std::string, int64_t>;

/// A dimension keeps the first size that it is given.
void learn(Sizes& sizes, const TensorInfo& input, const Shape& shape);
TensorInfo resolved(TensorInfo input, const Sizes& sizes);

}  // namespace offramp::cli
