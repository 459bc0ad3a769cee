#pragma once

#include "offload/delegates.h"

namespace offramp::offload {

/// The reasons for which steps, by their names in `Session::explain`, are kept from delegates, by their places.
using Faults = std::map<std::pair<std::string, int>, std::string>;

struct Request {
  std::string entry;
  /// With static shapes, where it can have them.
  Program program;
  Faults faults{};
};

/// A program, divided between the CPU and the delegates.
struct Placement {
  /// Has an Opaque step for each region, with its place in `regions`.
  Program program;
  Regions regions{};
  /// Why steps are on the CPU, by their names in `Session::explain`.
  std::map<std::string, std::string> reasons{};
  /// That of the steps which are not listed.
  std::string other_reason = "it dequantises for a step on the CPU";
};

/// Gives each step to the first delegate that takes it. Each delegate compiles its regions of all the programs
/// together. With `keeps_light_regions`, that includes those that only move data.
std::vector<Placement> place(const Delegates& delegates, const std::vector<Request>& requests,
                             bool keeps_light_regions = false);

/// Adds the steps of the regions that have failed to run, and falls back for them. Says whether there were any.
bool add_failures(const Delegates& delegates, const Regions& regions, Faults& faults);

/// Each bundle of the regions once, and the faults that were found on the way to them. Warns where a device cannot
/// save.
SavedBundles save_bundles(const Delegates& delegates, const Regions& regions);

}  // namespace offramp::offload
