#include "runtime/checks/verifier.h"

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/watch.h"
#include "runtime/checks/scans.h"

namespace offramp::checks {
namespace {

offload::Pairing name_of(const offload::Region& region) { return {region.signature(), region.delegate()}; }

uint64_t infinities_of(const offload::Region& region, const cpu::Call& call) {
  uint64_t hash = 0;
  const std::vector<offload::Edge>& edges = region.graph().outputs;
  for (size_t i = 0; i < edges.size(); ++i)
    hash = 31 * hash + find_infinities(edges[i].on_cpu, call.outputs[i], edges[i].count);
  return hash;
}

/// Those of the inputs at these places that `matches`.
std::vector<size_t> inputs_that(decltype(is_blank)* matches, const offload::Region& region, const cpu::Call& call,
                                std::vector<size_t> places) {
  const std::vector<offload::Edge>& edges = region.graph().inputs;
  std::erase_if(places, [&](size_t i) { return !matches(edges[i].on_cpu, call.inputs[i], edges[i].count); });
  return places;
}

std::vector<size_t> all_inputs(const offload::Region& region) {
  std::vector<size_t> places(region.graph().inputs.size());
  std::iota(places.begin(), places.end(), 0);
  return places;
}

std::vector<std::string> complaints_of(const std::vector<Finding>& findings) {
  std::vector<std::string> complaints;
  for (const Finding& finding : findings) {
    const NodeDiff& node = finding.node;
    if (!finding.is_bad()) continue;
    complaints.push_back(fmt::format("{} fails the check of {} ({}): {}", node.device,
                                     describe_node(node.sources, node.name), node.op, node.reason));
  }
  return complaints;
}

}  // namespace

Verifier::Verifier(const offload::Regions& regions, Verdict known, Machine& machine)
    : machine_(machine), verdict_(std::move(known)) {
  for (const auto& region : regions) {
    Standing& standing = standings_[region.get()];
    const auto pass = verdict_.passes.find(name_of(*region));
    if (pass == verdict_.passes.end()) continue;
    // It comes from the cache, which may hold anything.
    if (std::ranges::any_of(pass->second.blanks,
                            [&](size_t place) { return place >= region->graph().inputs.size(); })) {
      verdict_.passes.erase(pass);
      continue;
    }
    standing.pass = pass->second;
    standing.has_blanks = !pass->second.blanks.empty();
    standing.trust = Trust::full;
  }
}

Verdict Verifier::verdict() const {
  const std::lock_guard lock(mutex_);
  return verdict_;
}

std::optional<double> Verifier::error_of(const offload::Region& region) const {
  const std::lock_guard lock(mutex_);
  const auto pass = verdict_.passes.find(name_of(region));
  return pass == verdict_.passes.end() ? std::nullopt : std::optional(pass->second.error);
}

void Verifier::add_faults(offload::Faults& faults) const {
  const std::lock_guard lock(mutex_);
  faults.insert(faults_.begin(), faults_.end());
  if (!complaints_.empty()) machine_.delegates->fall_back(offload::abridge(complaints_, "; "));
}

void Verifier::condemn(const offload::Region& region, const std::vector<Finding>& findings, bool lasts) {
  const std::lock_guard lock(mutex_);
  if (lasts) verdict_.passes.erase(name_of(region));
  for (const Finding& finding : findings) {
    if (!finding.is_bad()) continue;
    const offload::Pairing pairing{finding.node.name, region.delegate()};
    faults_[pairing] = finding.node.reason;
    if (lasts) verdict_.faults[pairing] = finding.node.reason;
  }
  std::ranges::move(complaints_of(findings), std::back_inserter(complaints_));
}

void Verifier::Run::run(const offload::Region& region, const cpu::Call& call, std::vector<DeviceEvent>* events) {
  Standing& standing = verifier_.standings_.at(&region);
  const Trust trust = standing.trust;
  const Case some{region, standing, call, trust != Trust::lost && !region.run_unless_misfit(call, events)};
  const uint64_t infinities = some.has_run ? infinities_of(region, call) : 0;
  const bool is_due = !some.has_run || checks_all_ || trust < (is_warm_up_ ? Trust::warm_up : Trust::full) ||
                      (infinities != 0 && infinities != standing.usual_infinities) || fills_a_blank(some);
  if (is_due && check(some) && infinities != 0) standing.usual_infinities = infinities;
}

bool Verifier::Run::fills_a_blank(const Case& some) const {
  if (is_warm_up_ || !some.standing.has_blanks) return false;
  const auto lock = lock_unless_stopped(some.standing.mutex);
  const std::vector<size_t>& blanks = some.standing.pass->blanks;
  return inputs_that(is_blank, some.region, some.call, blanks) != blanks;
}

bool Verifier::Run::check(const Case& some) {
  const auto& [region, standing, call, has_run] = some;
  const auto& [units, members] = region.members();
  const auto lock = lock_unless_stopped(standing.mutex);
  const Progress progress("checking " + region.nodes().front().device + " against the CPU");
  checked_.try_emplace(&region);
  if (!standing.standard) standing.standard.emplace(region, verifier_.machine_.policy.tolerance);
  if (!standing.on_cpu) standing.on_cpu.emplace(*units, members, verifier_.machine_);
  const Tensors inputs = views_of(*units, region.graph().inputs, call.inputs);
  const Tensors expected = standing.on_cpu->run(inputs);
  const Tensors found = views_of(*units, region.graph().outputs, call.outputs);
  const double error = has_run ? largest_distance(found, expected, *standing.standard) : INFINITY;
  if (standing.trust != Trust::lost && judge(some, inputs, error)) return checked_[&region] = true;
  met_faults_ |= standing.trust == Trust::lost;
  copy_to(expected, region.graph().outputs, call.outputs);
  return false;
}

bool Verifier::Run::judge(const Case& some, const Tensors& inputs, double error) {
  const auto& [region, standing, call, has_run] = some;
  Machine& machine = verifier_.machine_;
  const Limits& limits = standing.standard->limits();
  Pass pass = standing.pass.value_or(Pass{.blanks = all_inputs(region)});
  const std::vector<size_t> blanks = inputs_that(is_blank, region, call, pass.blanks);
  const bool is_first = !is_warm_up_ && (!standing.pass || blanks != pass.blanks);
  const bool differs = error > std::clamp(2 * pass.excused, limits.trusted, limits.rounding);
  // Few devices keep a NaN faithfully, and one bad input must not cost the device for good.
  const bool is_given_nan = (differs || is_first) && !inputs_that(has_nan, region, call, all_inputs(region)).empty();
  if (differs && (is_given_nan || (is_warm_up_ && standing.spoils_warm_ups))) return false;

  // Later steps may hide a fault or an overflow now, and not on other inputs. With a tolerance, only the answer counts.
  if (differs || (is_first && !is_given_nan && machine.policy.tolerance == 0)) {
    if (!standing.survey) standing.survey.emplace(region, *standing.standard, machine);
    const std::vector<Finding> findings = standing.survey->examine(inputs, error);
    if (std::ranges::any_of(findings, &Finding::is_bad)) {
      act_on(some, findings);
      return false;
    }
    pass.excused = std::max(pass.excused, std::min(error, limits.rounding));
  }
  if (is_warm_up_) return true;
  if (is_first || standing.trust != Trust::full) pass.error = std::max(pass.error, error);
  // Where a NaN has put the survey off, it comes once that has gone.
  pass.blanks = is_first && is_given_nan ? inputs_that(is_blank, region, call, all_inputs(region)) : blanks;
  standing.has_blanks = !pass.blanks.empty();
  standing.pass = std::move(pass);
  return true;
}

void Verifier::Run::act_on(const Case& some, const std::vector<Finding>& findings) {
  const offload::Delegates& delegates = *verifier_.machine_.delegates;
  const auto is_fault = [](const Finding& finding) { return finding.node.verdict == NodeDiff::Verdict::fault; };
  // An overflow or too much rounding may be down to these inputs alone.
  const bool has_fault = std::ranges::any_of(findings, is_fault);
  if (!has_fault && (is_warm_up_ || !delegates.may_fall_back())) {
    delegates.fall_back("on these inputs " + offload::abridge(complaints_of(findings), "; "));
    some.standing.spoils_warm_ups = true;
    return;
  }
  const bool is_outlier = !some.has_run && some.standing.pass;
  verifier_.condemn(some.region, findings, !is_outlier && std::ranges::none_of(findings, &Finding::failed));
  some.standing.trust = Trust::lost;
}

bool Verifier::Run::finish() {
  bool changed = met_faults_;
  for (const auto& [region, has_passed] : checked_) {
    Standing& standing = verifier_.standings_.at(region);
    const std::lock_guard lock(standing.mutex);
    standing.survey.reset();
    if (standing.trust == Trust::lost || !has_passed) continue;
    if (verifier_.machine_.policy.verify_every == 0) standing.on_cpu.reset();
    standing.trust = std::max<Trust>(standing.trust, is_warm_up_ ? Trust::warm_up : Trust::full);
    if (is_warm_up_) continue;
    const std::lock_guard verdict_lock(verifier_.mutex_);
    const auto [known, is_new] = verifier_.verdict_.passes.try_emplace(name_of(*region), *standing.pass);
    changed |= std::exchange(known->second, *standing.pass) != *standing.pass || is_new;
  }
  return changed;
}

}  // namespace offramp::checks
