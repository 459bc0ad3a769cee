#pragma once

#include "cpu/thread_pool.h"
#include "offload/delegates.h"
#include "runtime/shared_weights.h"

namespace offramp {

/// What all of a Session's entries run on.
struct Machine {
  /// Throws `invalid_input` for a wrong option.
  explicit Machine(const SessionOptions& options);

  const kernels::Table& kernels;
  cpu::ThreadPool pool;
  /// Null where none was asked for.
  std::unique_ptr<offload::Delegates> delegates;
  /// Null where only one program is ever run, so that a plain Session need not read its weights to compare them.
  std::unique_ptr<SharedWeights> weights;
};

}  // namespace offramp
