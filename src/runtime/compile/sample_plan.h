#pragma once

#include "runtime/executable.h"

namespace offramp {

/// Prepares each kernel that has weights, in the bodies too, which packs them. Where shapes are dynamic, it guesses
/// them; a run that then takes another algorithm packs again. Returns the constants that the steps read as they are.
std::vector<Tensor> prepare_for_sample_sizes(const Executable& executable);

}  // namespace offramp
