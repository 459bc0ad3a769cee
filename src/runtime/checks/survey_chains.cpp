// The part of a Survey that follows errors from unit to unit.

#include "base/error.h"
#include "base/progress.h"
#include "offload/bisect.h"
#include "offload/kinds.h"
#include "runtime/checks/survey.h"

namespace offramp::checks {
namespace {

/// The largest error that rounding explains, where the units' own comes to `error`. In a tensor of few elements, that
/// may be small by chance.
double explained_by(double error, const Tensor& tensor) { return (tensor.size() < 16 ? 32 : 4) * error; }

/// The least number in [low, high] that passes. `high` does.
size_t first_that(size_t low, size_t high, const std::function<bool(size_t)>& passes) {
  while (low < high) {
    const size_t middle = std::midpoint(low, high);
    const bool passed = passes(middle);
    (passed ? high : low) = passed ? middle : middle + 1;
  }
  return high;
}

}  // namespace

void Survey::trace(const Tensors& inputs, double error, std::vector<Finding>& findings) {
  const Limits& limits = standard_.limits();
  const Progress progress("tracing the error");
  const std::vector<bool> none(members_.size());
  const Chain chain = run_chain(inputs, none, false);
  if (error > chain.explains && blame_combinations(chain, findings)) return;
  if (error <= limits.rounding) return;
  if (error > chain.explains) {
    for (Finding& finding : findings) {
      finding.begin = 0;
      finding.end = findings.size();
      finding.node.verdict = NodeDiff::Verdict::fault;
      finding.node.reason = fmt::format("its region has an error of {:.2g}, which no part of it shows again", error);
    }
    return;
  }
  const Chain settled = run_chain(inputs, none, true);
  if (settled.settled_ties && settled.error <= limits.rounding) return;
  blame_rounding(inputs, error, std::min(settled.error, limits.rounding) / 2, findings);
}

Tensors Survey::run_unit(size_t place, const Tensors& known, bool on_cpu) {
  stop_if_asked();
  try {
    std::optional<DeviceCall> call = on_cpu ? std::nullopt : call_for(place, known);
    return call ? call->run() : on_cpu_.at(place).run(known);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::limit) throw;
    // Values that have gone wrong may be no valid inputs, and a device that fails is already blamed for it.
    return on_cpu_.at(place).run(reference_);
  }
}

bool Survey::is_close_call(size_t place, const Tensors& known, const Tensors& results) const {
  const Op& op = units_[members_[place]].step().op;
  const bool casts_to_integers = offload::is_named(op, {"cast"}) && !is_float(std::get<ops::Cast>(op).to);
  if (!casts_to_integers && !offload::is_named(op, {"arg_min", "arg_max", "top_k", "equal", "less", "less_equal",
                                                    "floor", "ceil", "round", "sign"})) {
    return false;
  }
  for (const TensorId id : on_cpu_.at(place).inputs()) {
    if (!known.contains(id)) continue;
    if (distance(known.at(id), reference_.at(id), standard_.meaning(id)) > standard_.limits().rounding) return false;
  }
  constexpr double kFew = 0.05;
  const auto& [id, value] = *results.begin();
  const double share = distance(value, reference_.at(id), {.discrete = true});
  return share > 0 && share <= std::max(kFew, 1.0 / static_cast<double>(value.size()));
}

Survey::Chain Survey::run_chain(const Tensors& inputs, const std::vector<bool>& on_cpu, bool settles_ties) {
  Chain chain{inputs};
  for (size_t place = 0; place < members_.size(); ++place) {
    Tensors results = run_unit(place, chain.values, on_cpu[place]);
    if (settles_ties && machine_.policy.tolerance == 0 && !results.empty() &&
        is_close_call(place, chain.values, results)) {
      for (auto& [id, value] : results) value = reference_.at(id);
      chain.settled_ties = true;
    }
    chain.values.merge(results);
  }
  for (const offload::Edge& edge : region_.graph().outputs) {
    const Tensor& result = chain.values.at(edge.tensor);
    const double error = largest_distance({{edge.tensor, result}}, reference_, standard_);
    chain.error = std::max(chain.error, error);
    chain.explains = std::max(chain.explains, explained_by(error, result));
  }
  return chain;
}

void Survey::accumulate(const Tensors& inputs, std::vector<Finding>& findings) {
  const Progress progress("accumulating the errors");
  const Chain chain = run_chain(inputs, std::vector<bool>(members_.size()), false);
  for (size_t place = 0; place < members_.size(); ++place) {
    Tensors results;
    for (const TensorId id : on_cpu_.at(place).outputs()) results[id] = chain.values.at(id);
    findings[place].node.accumulated = largest_distance(results, reference_, standard_);
  }
}

/// Drivers fuse neighbouring ops, and some faults show only then.
bool Survey::blame_combinations(const Chain& chain, std::vector<Finding>& findings) const {
  const offload::Trial trial = [&](const Places& run) -> std::optional<std::string> {
    stop_if_asked();
    const std::optional<offload::DeviceGraph> graph = compile_pieces(region_.compiled().device, units_, {run}).front();
    if (!graph) return std::nullopt;
    DeviceCall call(units_, *graph, reference_);
    if (!call.fits()) return std::nullopt;
    for (const auto& [id, value] : call.run()) {
      const double error = largest_distance({{id, value}}, reference_, standard_);
      const double explained =
          explained_by(largest_distance({{id, chain.values.at(id)}}, reference_, standard_), value);
      if (error <= std::max(standard_.limits().step, explained)) continue;
      return fmt::format("beside the nodes before it, a wrong answer, with an error of {:.2g}", error);
    }
    return std::nullopt;
  };
  const std::vector<offload::Fault> faults = offload::bisect(members_, trial);
  for (const auto& [begin, end, reason] : faults) {
    Finding& finding = findings[end - 1];
    finding.begin = begin;
    finding.node.verdict = NodeDiff::Verdict::fault;
    finding.node.reason = reason;
  }
  return !faults.empty();
}

/// Finds few units that bring the error within `target` if the CPU runs them. Moving only the one that magnifies
/// rounding would not do, since the device would still round its inputs.
void Survey::blame_rounding(const Tensors& inputs, double error, double target, std::vector<Finding>& findings) {
  const size_t count = members_.size();
  const auto run_of = [&](size_t begin, size_t end) {
    std::vector<bool> on_cpu(count);
    std::fill(on_cpu.begin() + begin, on_cpu.begin() + end, true);
    return on_cpu;
  };
  const auto suffices = [&](const std::vector<bool>& on_cpu) { return run_chain(inputs, on_cpu, true).error < target; };
  const size_t end = first_that(1, count, [&](size_t last) { return suffices(run_of(0, last)); });
  const size_t begin = end - first_that(1, end, [&](size_t length) { return suffices(run_of(end - length, end)); });
  std::vector<bool> on_cpu = run_of(begin, end);
  constexpr size_t kMostToThin = 32;
  for (size_t place = begin + 1; end - begin <= kMostToThin && place + 1 < end; ++place) {
    on_cpu[place] = false;
    on_cpu[place] = !suffices(on_cpu);
  }
  for (size_t place = begin; place < end; ++place) {
    if (!on_cpu[place]) continue;
    Finding& finding = findings[place];
    finding.begin = begin;
    finding.end = end;
    finding.node.verdict = NodeDiff::Verdict::rounding;
    finding.node.reason = fmt::format("rounding here gives its region an error of {:.2g}, where {:.2g} is allowed",
                                      error, standard_.limits().rounding);
  }
}

}  // namespace offramp::checks
