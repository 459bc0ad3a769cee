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

Policy policy_of(const SessionOptions& options) {
  for (const auto& [name, value] : {std::pair("the tolerance", options.tolerance),
                                    {"verify_every", options.verify_every},
                                    {"driver_timeout", options.driver_timeout}}) {
    if (value < 0 || !std::isfinite(value))
      fail(ErrorCode::invalid_input, "{} is {}; expected a number above zero", name, value);
  }
  const bool is_auto = std::ranges::count(options.delegates, offload::kAuto) > 0;
  Digest conditions;
  for (const std::string& delegate : options.delegates) conditions.add(delegate);
  return {.measured = options.placement ? options.placement == PlacementRule::measured : is_auto,
          .verifies = options.verify.value_or(is_auto) || options.tolerance > 0 || options.verify_every > 0,
          .tolerance = options.tolerance,
          .verify_every = options.verify_every,
          .conditions = conditions.add(options.isolate).add(options.fallback).hex()};
}

}  // namespace

Machine::Machine(const SessionOptions& options)
    : policy(policy_of(options)), kernels(kernels::chosen_table()), pool(thread_count(options)) {
  if (options.delegates.empty()) {
    if (!options.fallback) fail(ErrorCode::invalid_input, "fallback is off, but no delegate is given");
    return;
  }
  delegates = std::make_unique<offload::Delegates>(options);
  weights = std::make_unique<SharedWeights>();
}

}  // namespace offramp
