#pragma once

#include "offload/compiler.h"

namespace offramp::offload {

/// For each delegate, or null for one that cannot be used.
using Compilers = std::vector<std::unique_ptr<Compiler>>;

/// A step, by its name in `Session::explain`, and a delegate, by its place.
using Pairing = std::pair<std::string, int>;
/// The reasons for which steps are kept from delegates.
using Faults = std::map<Pairing, std::string>;

struct Request {
  std::string entry;
  /// With static shapes, where it can have them.
  Program program;
  Faults faults{};
  /// If set, steps go nowhere else.
  std::optional<std::set<Pairing>> allowed{};
  /// If set, this is a trial of what that one delegate takes. What it leaves to the CPU is no fallback.
  std::optional<int> only{};
  /// Whether the regions keep their units, so that those can be run in other ways.
  bool keeps_units = false;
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
  /// Of a trial: what its delegate has not taken.
  Faults refusals{};
};

/// Gives each step to the first delegate that takes it. What it has compiled for one placement serves for the next.
class Placer {
 public:
  explicit Placer(const Delegates& delegates);

  /// Each delegate compiles its regions of all the programs together. With `keeps_light_regions`, that includes those
  /// that only move data.
  std::vector<Placement> place(const std::vector<Request>& requests, bool keeps_light_regions = false);

 private:
  const Delegates& delegates_;
  Compilers compilers_;
};

/// Adds the steps of the regions that have failed to run, and falls back for them.
void add_failures(const Delegates& delegates, const Regions& regions, Faults& faults);

/// Each bundle of the regions once, and the faults that were found on the way to them. Warns where a device cannot
/// save.
SavedBundles save_bundles(const Delegates& delegates, const Regions& regions);

}  // namespace offramp::offload
