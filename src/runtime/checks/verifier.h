#pragma once

#include "offload/place.h"
#include "runtime/checks/survey.h"

namespace offramp::checks {

/// A region that has passed its checks.
struct Pass {
  double error = 0;
  /// The largest error that a survey has put down to rounding.
  double excused = 0;
  /// The places of the inputs that have so far been blank, as a state is at first. It is checked again once one is not.
  std::vector<size_t> blanks{};

  bool operator==(const Pass&) const = default;
};

/// What checks have found for one program and one set of shapes.
struct Verdict {
  offload::Faults faults{};
  /// By a region's signature and delegate.
  std::map<offload::Pairing, Pass> passes{};
};

/// Checks the regions of one placement against the CPU. Any thread may call it.
class Verifier {
 public:
  class Run;

  /// The regions have kept their units. Those that `known` has passed are trusted.
  Verifier(const offload::Regions& regions, Verdict known, Machine& machine);

  Verdict verdict() const;
  /// Nothing until it has passed.
  std::optional<double> error_of(const offload::Region& region) const;
  /// Adds the steps that were found wrong, and falls back for them.
  void add_faults(offload::Faults& faults) const;

 private:
  /// Made-up inputs prove little, so a region that has seen no others is checked again on real ones.
  enum class Trust { none, warm_up, full, lost };

  struct Standing {
    std::atomic<Trust> trust = Trust::none;
    std::atomic<bool> has_blanks = false;
    /// Stands for the places where the CPU too has given NaN or infinity.
    std::atomic<uint64_t> usual_infinities = 0;
    /// Held during a check, and guards the rest.
    std::timed_mutex mutex;
    std::optional<Standard> standard;
    /// These two hold weights, so they last only while they may soon be needed.
    std::optional<CpuPiece> on_cpu;
    std::optional<Survey> survey;
    std::optional<Pass> pass;
    /// Whether it is known to overflow or round badly on made-up inputs, which real ones may never make it do.
    bool spoils_warm_ups = false;
  };

  /// With `lasts`, later Sessions are to know of it too.
  void condemn(const offload::Region& region, const std::vector<Finding>& findings, bool lasts);

  Machine& machine_;
  std::unordered_map<const offload::Region*, Standing> standings_;
  mutable std::mutex mutex_;
  Verdict verdict_;
  /// Those of the verdict, and those that may pass.
  offload::Faults faults_;
  std::vector<std::string> complaints_;
};

/// One run. Where a region is wrong, the CPU's answer takes the place of the device's.
class Verifier::Run final : public offload::Watcher {
 public:
  /// With `checks_all`, also the regions that have passed.
  Run(Verifier& verifier, const RunControl& control, bool checks_all)
      : verifier_(verifier), is_warm_up_(control.warm_up), checks_all_(checks_all) {}

  void run(const offload::Region& region, const cpu::Call& call, std::vector<DeviceEvent>* events) override;

  /// Call it once the run has ended well. Says whether the verdict has changed.
  bool finish();
  /// Whether it has met a region that has to be placed again.
  bool met_faults() const { return met_faults_; }

 private:
  /// One call of a region.
  struct Case {
    const offload::Region& region;
    Standing& standing;
    const cpu::Call& call;
    /// Not where the region is known to be wrong, or its device cannot hold the inputs.
    bool has_run;
  };

  bool fills_a_blank(const Case& some) const;
  /// Says whether the device's answer stands, as does the next.
  bool check(const Case& some);
  bool judge(const Case& some, const Tensors& inputs, double error);
  void act_on(const Case& some, const std::vector<Finding>& findings);

  Verifier& verifier_;
  const bool is_warm_up_;
  const bool checks_all_;
  /// The regions that it has checked, and whether each has passed.
  std::map<const offload::Region*, bool> checked_;
  bool met_faults_ = false;
};

}  // namespace offramp::checks
