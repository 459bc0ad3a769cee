#pragma once

#include "program/program.h"

namespace offramp::offload {

/// The program for inputs of these shapes, with all that follows from them folded. So are its bodies, as far as their
/// arguments' shapes are then known. Throws `invalid_input`, naming the step, where the shapes do not fit the model.
Program specialise(const Program& program, const std::vector<Ints>& shapes);

/// Likewise, where some sizes may stay dynamic.
Graph with_shapes(const Program& program, const std::vector<Dims>& shapes);

}  // namespace offramp::offload
