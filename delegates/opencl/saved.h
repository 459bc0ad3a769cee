#pragma once

#include "opencl/tuner.h"

namespace offramp::delegate::opencl {

/// What a bundle keeps in the cache. Weights are not among it, since each load is given them.
struct Saved {
  Tilings tilings;
  /// By the programs' keys.
  std::map<std::string, std::string> binaries;
};

std::string write_saved(const Saved& saved);
/// Throws for bytes that `write_saved` cannot have given.
Saved read_saved(std::string_view bytes);

}  // namespace offramp::delegate::opencl
