#include "runtime/checks/verifier.h"

#include "base/elements.h"
#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "kernels/vector.h"

namespace offramp::checks {
namespace {

offload::Pairing name_of(const offload::Region& region) { return {region.signature(), region.delegate()}; }

/// Every run pays for this, so it is one vectorised sum. That may also overflow, which only costs a closer look.
bool may_have_infinities(const offload::Region& region, const cpu::Call& call, const kernels::Table& kernels) {
  const std::vector<offload::Edge>& edges = region.graph().outputs;
  for (size_t i = 0; i < edges.size(); ++i) {
    float sum = is_float(edges[i].on_cpu) ? NAN : 0;
    if (edges[i].on_cpu == DType::float32) {
      kernels.vector.reduce_rows(kernels::Reduction::sum, call.output<float>(i), &sum, 1, edges[i].count);
    }
    if (!std::isfinite(sum)) return true;
  }
  return false;
}

/// Stands for where they have NaN or infinity. Empty for nowhere.
std::string find_infinities(const Tensors& tensors) {
  std::vector<int64_t> places;
  int64_t place = 0;
  for (const auto& [id, tensor] : tensors) {
    for (const double element : to_doubles(tensor)) {
      if (!std::isfinite(element)) places.push_back(3 * place + (element > 0) - (element < 0));
      ++place;
    }
  }
  return places.empty() ? "" : Digest().add(places).hex();
}

bool has_nan(const Tensors& tensors) {
  return std::ranges::any_of(tensors, [](const auto& entry) {
    return std::ranges::any_of(to_doubles(entry.second), [](double element) { return std::isnan(element); });
  });
}

}  // namespace

Verifier::Verifier(const offload::Regions& regions, Verdict known, Machine& machine)
    : machine_(machine), verdict_(std::move(known)) {
  for (const auto& region : regions) {
    Standing& standing = standings_[region.get()];
    if (const auto pass = verdict_.passes.find(name_of(*region)); pass != verdict_.passes.end()) {
      standing.pass = pass->second;
      standing.trust = Trust::full;
    }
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

void Verifier::condemn(const offload::Region& region, const std::vector<Finding>& findings, bool is_warm_up) {
  const std::lock_guard lock(mutex_);
  const bool lasts = std::ranges::none_of(findings, &Finding::failed);
  verdict_.passes.erase(name_of(region));
  for (const Finding& finding : findings) {
    const NodeDiff& node = finding.node;
    if (!finding.is_bad()) continue;
    const offload::Pairing pairing{node.name, region.delegate()};
    faults_[pairing] = node.reason;
    // Made-up values may overflow, or round badly, where real ones never do.
    if (lasts && (!is_warm_up || node.verdict == NodeDiff::Verdict::fault)) verdict_.faults[pairing] = node.reason;
    complaints_.push_back(fmt::format("{} fails the check of {} ({}): {}", node.device,
                                      describe_node(node.sources, node.name), node.op, node.reason));
  }
}

Verifier::Run::Run(Verifier& verifier, const std::vector<Tensor>& inputs, const RunControl& control, bool checks_all)
    : verifier_(verifier), inputs_(inputs), checks_all_(checks_all), cancel_(control.cancel) {
  if (control.warm_up) warm_up_ = true;
}

bool Verifier::Run::is_warm_up() {
  const auto is_zero = [](const Tensor& tensor) {
    const auto* bytes = static_cast<const char*>(tensor.data());
    return tensor.size() == 0 || (bytes[0] == 0 && std::memcmp(bytes, bytes + 1, tensor.byte_size() - 1) == 0);
  };
  if (!warm_up_) warm_up_ = !inputs_.empty() && std::ranges::all_of(inputs_, is_zero);
  return *warm_up_;
}

void Verifier::Run::run(const offload::Region& region, const cpu::Call& call, std::vector<DeviceEvent>* events) {
  Standing& standing = verifier_.standings_.at(&region);
  const Trust trust = standing.trust;
  const bool runs = trust != Trust::lost && !region.graph().find_misfit(call.inputs);
  if (runs) region.run_fitting(call, events);
  const bool is_due = !runs || checks_all_ || trust == Trust::none || (trust == Trust::warm_up && !is_warm_up());
  if (is_due || may_have_infinities(region, call, verifier_.machine_.kernels))
    check(region, standing, call, runs, is_due);
}

void Verifier::Run::check(const offload::Region& region, Standing& standing, const cpu::Call& call, bool has_run,
                          bool is_due) {
  const auto& [units, members] = region.members();
  const Tensors inputs = views_of(*units, region.graph().inputs, call.inputs);
  const Tensors found = views_of(*units, region.graph().outputs, call.outputs);
  const std::string infinities = has_run ? find_infinities(found) : "";
  const std::lock_guard lock(standing.mutex);
  if (!is_due && (infinities.empty() || infinities == standing.usual_infinities)) return;

  const Progress progress("checking " + region.nodes().front().device + " against the CPU");
  if (!standing.standard) standing.standard.emplace(region, verifier_.machine_.policy.tolerance);
  if (!standing.on_cpu) standing.on_cpu.emplace(*units, members, verifier_.machine_);
  const Tensors expected = standing.on_cpu->run(inputs);
  const double error = has_run ? largest_distance(found, expected, *standing.standard) : INFINITY;
  if (standing.trust != Trust::lost && judge(region, standing, inputs, error)) {
    if (!infinities.empty()) standing.usual_infinities = infinities;
    return;
  }
  met_faults_ |= standing.trust == Trust::lost;
  copy_to(expected, region.graph().outputs, call.outputs);
}

bool Verifier::Run::judge(const offload::Region& region, Standing& standing, const Tensors& inputs, double error) {
  Machine& machine = verifier_.machine_;
  const Standard& standard = *standing.standard;
  const Limits& limits = standard.limits();
  // A later op may hide an overflow now, and not on other inputs. A tolerance says that only the answer counts.
  const bool seeks_overflow = checked_.insert(&region).second && standing.trust != Trust::full &&
                              standard.half_precision() && machine.policy.tolerance == 0;
  Pass pass = standing.pass.value_or(Pass());
  const double trusted = std::clamp(2 * pass.excused, limits.trusted, limits.rounding);
  if (error > trusted || (seeks_overflow && meets_overflow(region, standard, inputs, machine))) {
    // Few devices keep a NaN faithfully, and one bad input must not cost the device for good.
    if (has_nan(inputs)) return false;
    if (!standing.survey) standing.survey.emplace(region, standard, machine);
    const std::vector<Finding> findings = standing.survey->examine(inputs, error, cancel_);
    if (std::ranges::any_of(findings, &Finding::is_bad)) {
      verifier_.condemn(region, findings, is_warm_up());
      standing.trust = Trust::lost;
      return false;
    }
    pass.excused = std::max(pass.excused, std::min(error, limits.rounding));
  }
  if (standing.trust != Trust::full) pass.error = std::max(pass.error, error);
  standing.pass = pass;
  return true;
}

bool Verifier::Run::finish() {
  bool changed = met_faults_;
  for (const offload::Region* region : checked_) {
    Standing& standing = verifier_.standings_.at(region);
    const std::lock_guard lock(standing.mutex);
    standing.survey.reset();
    if (verifier_.machine_.policy.verify_every == 0) standing.on_cpu.reset();
    if (standing.trust == Trust::lost || !standing.pass) continue;
    if (standing.trust != Trust::full) standing.trust = is_warm_up() ? Trust::warm_up : Trust::full;
    if (standing.trust != Trust::full) continue;
    const std::lock_guard verdict_lock(verifier_.mutex_);
    const auto [known, is_new] = verifier_.verdict_.passes.try_emplace(name_of(*region), *standing.pass);
    changed |= std::exchange(known->second, *standing.pass) != *standing.pass || is_new;
  }
  return changed;
}

}  // namespace offramp::checks
