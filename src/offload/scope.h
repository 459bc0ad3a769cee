#pragma once

#include "offload/partition.h"
#include "offload/place.h"

namespace offramp::offload {

/// Where the units of one program or body are to go. Each starts with the first delegate, and moves on when refused.
class Scope {
 public:
  /// `prefix` comes before its steps' names, as in `Session::explain`. The last two must outlive it.
  Scope(const Program& program, std::string prefix, const Request& request, const Delegates& delegates);

  /// This one, and those of all the bodies within it.
  void list(std::vector<Scope*>& scopes);

  /// Asks the delegates about the units that they have not yet taken, and groups them all anew.
  void divide(const Compilers& compilers, bool keeps_light_regions);
  void add_drafts(int delegate, std::vector<Draft>& drafts) const;
  bool owns(const Draft& draft) const { return draft.units == shared_units_.get(); }
  void refuse(size_t unit, const std::string& reason);
  /// Takes a draft that is compiled.
  void settle(int delegate, const Draft& draft);

  /// How each unit that does more than light work on the CPU is named, with its reason.
  void add_fallbacks(std::vector<std::string>& fallbacks) const;
  /// The program with a step for each settled region. It adds the regions and the reasons to `placement`.
  Program assemble(Placement& placement) const;

 private:
  struct Choice {
    /// One for each delegate that has refused it.
    std::vector<std::string> reasons;
    bool taken = false;
  };
  struct Settled {
    std::shared_ptr<const Region> region;
    Step step;
  };

  /// Why the delegate is not even asked about the unit, or "".
  std::string find_bar(size_t unit, int delegate) const;
  int choose(size_t unit, const Compilers& compilers);
  bool refuse_light_groups(const Part& part);
  std::string reason(size_t unit) const;

  const std::string prefix_;
  const Request& request_;
  const Delegates& delegates_;
  const std::shared_ptr<const Units> shared_units_;
  const Units& units_;
  std::vector<Choice> choices_;
  std::vector<Part> parts_;
  /// By their first units.
  std::map<size_t, Settled> settled_;
  std::map<const Step*, std::vector<std::unique_ptr<Scope>>> bodies_;
};

}  // namespace offramp::offload
