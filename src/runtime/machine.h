#pragma once

#include "cpu/thread_pool.h"
#include "offload/delegates.h"
#include "runtime/shared_weights.h"

namespace offramp {

/// How far the delegates are trusted: the options, with their defaults filled in.
struct Policy {
  bool measured = false;
  bool verifies = false;
  double tolerance = 0;
  int verify_every = 0;
  /// Stands for the options that a measurement depends on.
  std::string conditions{};
};

/// What all of a Session's entries run on.
struct Machine {
  /// Throws `invalid_input` for a wrong option.
  explicit Machine(const SessionOptions& options);

  const Policy policy;
  const kernels::Table& kernels;
  cpu::ThreadPool pool;
  /// Null where none was asked for.
  std::unique_ptr<offload::Delegates> delegates;
  /// Null where only one program is ever run, so that a plain Session need not read its weights to compare them.
  std::unique_ptr<SharedWeights> weights;
};

}  // namespace offramp
