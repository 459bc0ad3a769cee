#include "runtime/machine.h"

#include "base/error.h"
#include "cpu/cores.h"

namespace offramp {
namespace {

constexpr int kMostThreads = 1024;

int thread_count(const SessionOptions& options) {
  if (options.threads < 0 || options.threads > kMostThreads) {
    fail(ErrorCode::invalid_input, "threads is {}; expected 1 to {}, or 0 for all cores", options.threads,
         kMostThreads);
  }
  return options.threads > 0 ? options.threads : std::min(cpu::default_thread_count(), kMostThreads);
}

}  // namespace

Machine::Machine(const SessionOptions& options) : kernels(kernels::chosen_table()), pool(thread_count(options)) {
  if (options.delegates.empty()) {
    if (!options.fallback) fail(ErrorCode::invalid_input, "fallback is off, but no delegate is given");
    return;
  }
  delegates = std::make_unique<offload::Delegates>(options);
  weights = std::make_unique<SharedWeights>();
}

}  // namespace offramp
