#pragma once

#include <chrono>

#include "offload/place.h"
#include "runtime/machine.h"

namespace offramp::checks {

/// Where measurements say that steps should go.
struct Measured {
  std::set<offload::Pairing> allowed{};
  /// Why they do not go to other delegates.
  offload::Faults reasons{};
  std::vector<Measurement> measurements{};
  /// Whether a device has failed meanwhile, or memory was short, which may pass.
  bool failed = false;

  void narrow(offload::Request& request) const;
};

constexpr std::chrono::seconds kMeasuringTime{20};

/// Times the regions that each delegate would make, on each device and on the CPU, with made-up inputs. Once that has
/// taken `time` it starts on no other, and leaves those to the CPU.
Measured measure(const offload::Request& request, offload::Placer& placer, Machine& machine,
                 std::chrono::steady_clock::duration time = kMeasuringTime);

}  // namespace offramp::checks
