#include "runtime/checks/survey.h"

#include "base/elements.h"
#include "base/error.h"
#include "base/progress.h"
#include "offload/bisect.h"
#include "offload/kinds.h"

namespace offramp::checks {
namespace {

/// How far an error must pass what the units' own rounding comes to, before that no longer explains it.
constexpr double kUnexplained = 4;

double largest_magnitude(const Tensor& tensor) {
  double largest = 0;
  for (const double value : to_doubles(tensor))
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

/// What a device that takes the step apart may meet on the way to its result.
double largest_within(const Step& step, const Tensor& input, const Tensor& output) {
  if (offload::is_named(step.op, {"layer_norm", "group_norm"})) return std::pow(largest_magnitude(input), 2);
  if (!offload::is_named(step.op, {"reduce_mean", "average_pool"})) return 0;
  return largest_magnitude(output) * static_cast<double>(input.size()) / static_cast<double>(output.size());
}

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

double largest_distance(const Tensors& found, const Tensors& expected, const Standard& standard) {
  double largest = 0;
  for (const auto& [id, value] : found)
    largest = std::max(largest, distance(value, expected.at(id), standard.meaning(id)));
  return largest;
}

bool meets_overflow(const offload::Region& region, const Standard& standard, Tensors inputs, Machine& machine) {
  const auto& [units, members] = region.members();
  std::map<size_t, size_t> last_readers;
  for (const size_t unit : members) {
    for (const size_t producer : units->producers()[unit]) last_readers[producer] = unit;
  }
  for (const size_t unit : members) {
    for (const auto& [id, value] : CpuPiece(*units, {unit}, machine).run(inputs)) {
      if (standard.overflow(id, value) > 0) return true;
      inputs[id] = value;
    }
    for (const size_t producer : units->producers()[unit]) {
      if (last_readers[producer] != unit) continue;
      for (const TensorId id : (*units)[producer].steps.back()->outputs) inputs.erase(id);
    }
  }
  return false;
}

Survey::Survey(const offload::Region& region, const Standard& standard, Machine& machine)
    : region_(region),
      units_(*region.members().units),
      members_(region.members().places),
      standard_(standard),
      machine_(machine) {
  const Progress progress("compiling each step alone");
  std::vector<Places> singles;
  for (const size_t unit : members_) on_cpu_.emplace_back(units_, singles.emplace_back(1, unit), machine);
  on_device_ = compile_pieces(region.compiled().device, units_, singles);
}

std::vector<Finding> Survey::examine(const Tensors& inputs, double error, const std::atomic<bool>* cancel) {
  cancel_ = cancel;
  reference_ = inputs;
  std::set<TensorId> lost;
  for (const auto& [id, value] : inputs) lost.insert(id);
  std::vector<Finding> findings;
  for (Progress progress("comparing each step"); findings.size() < members_.size();) {
    progress.advance(findings.size(), members_.size());
    findings.push_back(examine_alone(findings.size(), lost));
  }
  if (std::ranges::any_of(findings, &Finding::is_bad)) return findings;

  const Limits& limits = standard_.limits();
  const double usual = standard_.quantised() ? limits.rounding : std::min(limits.step, limits.rounding);
  if (error <= std::max(usual, limits.trusted)) return findings;
  const Progress progress("tracing the error");
  const std::vector<bool> none(members_.size());
  const Chain chain = run_chain(inputs, none, false);
  if (error > kUnexplained * chain.error && blame_combinations(chain, findings)) return findings;
  if (error <= limits.rounding) return findings;
  if (error > kUnexplained * chain.error) {
    for (Finding& finding : findings) {
      finding.begin = 0;
      finding.end = findings.size();
      finding.node.verdict = NodeDiff::Verdict::fault;
      finding.node.reason = fmt::format("its region has an error of {:.2g}, which no part of it shows again", error);
    }
    return findings;
  }
  const Chain settled = run_chain(inputs, none, true);
  if (settled.settled_ties && settled.error <= limits.rounding) return findings;
  blame_rounding(inputs, error, std::min(settled.error, limits.rounding) / 2, findings);
  return findings;
}

std::optional<DeviceCall> Survey::call_for(size_t place, const Tensors& known) {
  std::optional<offload::DeviceGraph>& graph = on_device_[place];
  const std::shared_ptr<offload::Device>& device = region_.compiled().device;
  if (graph && device->has_lost(graph->compiled.bundle, graph->compiled.index)) {
    graph = compile_pieces(device, units_, {{members_[place]}}).front();
  }
  if (!graph) return std::nullopt;
  DeviceCall call(units_, *graph, known);
  return call.fits() ? std::optional(std::move(call)) : std::nullopt;
}

/// `lost` has the tensors that reach the device from the CPU, or will once the units at fault have moved.
Finding Survey::examine_alone(size_t place, std::set<TensorId>& lost) {
  stop_if_cancelled(cancel_);
  reference_.merge(on_cpu_[place].run(reference_));
  const NodeInfo& info = region_.nodes()[place];
  Finding finding{{info.name, info.op, info.sources, info.device}, place, place + 1};
  NodeDiff& node = finding.node;
  add_ranges(place, node);
  try {
    if (std::optional<DeviceCall> call = call_for(place, reference_)) {
      const Tensors& found = call->run();
      node.alone = largest_distance(found, reference_, standard_);
      if (is_wrong(place, found)) node.reason = fmt::format("a wrong answer, with an error of {:.2g}", *node.alone);
    }
  } catch (const Error& error) {
    finding.failed = true;
    node.reason = fmt::format("it fails to run alone: {}", error.what());
  }
  if (!node.reason.empty()) node.verdict = NodeDiff::Verdict::fault;
  if (std::string overflow = find_overflow(place, node, node.alone && node.reason.empty(), lost); !overflow.empty()) {
    node.verdict = NodeDiff::Verdict::overflow;
    node.reason = "16-bit floats overflow: " + overflow;
  }
  if (finding.is_bad()) lost.insert(on_cpu_[place].outputs().begin(), on_cpu_[place].outputs().end());
  return finding;
}

void Survey::add_ranges(size_t place, NodeDiff& node) const {
  node.least = node.greatest = NAN;
  for (const TensorId id : on_cpu_[place].outputs()) {
    const Tensor& value = reference_.at(id);
    const Meaning meaning = standard_.meaning(id);
    const IntegerRange ends = meaning.quantised ? integer_range(value.dtype()) : IntegerRange{};
    double saturated = 0;
    for (const double element : to_doubles(value)) {
      node.least = std::fmin(node.least, (element - meaning.zero) * meaning.scale);
      node.greatest = std::fmax(node.greatest, (element - meaning.zero) * meaning.scale);
      saturated += element != meaning.zero && (element <= 1.0 * ends.least || element >= 1.0 * ends.greatest);
    }
    if (meaning.quantised) node.saturation = saturated / static_cast<double>(value.size());
    if (standard_.half_precision() && is_float(value.dtype())) {
      node.overflow = std::max(node.overflow.value_or(0), standard_.overflow(id, value));
    }
  }
}

bool Survey::is_wrong(size_t place, const Tensors& found) {
  const double limit = standard_.limits().step;
  const bool quantises = std::holds_alternative<ops::Quantize>(units_[members_[place]].steps.back()->op);
  const auto differs_from = [&](const Tensors& expected) {
    return std::ranges::any_of(found, [&](const auto& result) {
      const auto& [id, value] = result;
      Meaning meaning = standard_.meaning(id);
      meaning.discrete &= !quantises;
      // A step for the rounding, and what the floats before it may be off by. Many devices flush subnormal halves.
      const double slack = quantises ? 1 + std::floor(std::ldexp(limit, bit_width(value.dtype()) - 1))
                           : standard_.half_precision() ? 0x1p-14
                                                        : 0;
      return distance(value, expected.at(id), meaning, slack) > (meaning.discrete ? 0 : limit);
    });
  };
  if (!differs_from(reference_)) return false;
  // A step that magnifies the rounding of its inputs is not at fault for that.
  return !standard_.half_precision() ||
         differs_from(CpuPiece(units_, {members_[place]}, machine_, true).run(reference_));
}

std::string Survey::find_overflow(size_t place, const NodeDiff& node, bool is_right,
                                  const std::set<TensorId>& lost) const {
  const CpuPiece& piece = on_cpu_[place];
  for (const TensorId id : piece.inputs()) {
    if (!lost.contains(id) || standard_.overflow(id, reference_.at(id)) == 0) continue;
    return fmt::format("its input reaches {:.3g}", largest_magnitude(reference_.at(id)));
  }
  // A device that may round to 16 bits need not.
  if (is_right || !node.overflow) return "";
  const Tensor& result = reference_.at(piece.outputs().front());
  if (*node.overflow > 0) return fmt::format("its result reaches {:.3g}", largest_magnitude(result));
  if (!node.alone || !reference_.contains(piece.inputs().front())) return "";
  const double within = largest_within(units_[members_[place]].step(), reference_.at(piece.inputs().front()), result);
  if (within <= offload::kLargestHalf) return "";
  return fmt::format("a value within it reaches {:.3g}, and its error is {:.2g}", within, *node.alone);
}

Tensors Survey::run_unit(size_t place, const Tensors& known, bool on_cpu) {
  stop_if_cancelled(cancel_);
  try {
    std::optional<DeviceCall> call = on_cpu ? std::nullopt : call_for(place, known);
    return call ? call->run() : on_cpu_[place].run(known);
  } catch (const Error&) {
    // Values that have gone wrong may be no valid inputs, and a device that fails is already blamed for it.
    return on_cpu_[place].run(reference_);
  }
}

bool Survey::is_close_call(size_t place, const Tensors& known, const Tensors& results) const {
  const Op& op = units_[members_[place]].step().op;
  const bool chooses = offload::is_named(op, {"arg_min", "arg_max", "top_k"});
  const bool casts_to_integers = offload::is_named(op, {"cast"}) && !is_float(std::get<ops::Cast>(op).to);
  if (!chooses && !casts_to_integers &&
      !offload::is_named(op, {"equal", "less", "less_equal", "floor", "ceil", "round", "sign"})) {
    return false;
  }
  for (const TensorId id : on_cpu_[place].inputs()) {
    if (!known.contains(id)) continue;
    if (distance(known.at(id), reference_.at(id), standard_.meaning(id)) > standard_.limits().rounding) return false;
  }
  constexpr double kFew = 0.05;
  const auto& [id, value] = *results.begin();
  const double share = distance(value, reference_.at(id), {.discrete = true});
  return share > 0 && (chooses || share <= std::max(kFew, 1.0 / static_cast<double>(value.size())));
}

Survey::Chain Survey::run_chain(const Tensors& inputs, const std::vector<bool>& on_cpu, bool settles_ties) {
  Chain chain{inputs};
  for (size_t place = 0; place < members_.size(); ++place) {
    Tensors results = run_unit(place, chain.values, on_cpu[place]);
    if (settles_ties && !results.empty() && is_close_call(place, chain.values, results)) {
      for (auto& [id, value] : results) value = reference_.at(id);
      chain.settled_ties = true;
    }
    chain.values.merge(results);
  }
  for (const offload::Edge& edge : region_.graph().outputs) {
    chain.error =
        std::max(chain.error, largest_distance({{edge.tensor, chain.values.at(edge.tensor)}}, reference_, standard_));
  }
  return chain;
}

void Survey::accumulate(const Tensors& inputs, std::vector<Finding>& findings) {
  const Progress progress("accumulating the errors");
  const Chain chain = run_chain(inputs, std::vector<bool>(members_.size()), false);
  for (size_t place = 0; place < members_.size(); ++place) {
    Tensors results;
    for (const TensorId id : on_cpu_[place].outputs()) results[id] = chain.values.at(id);
    findings[place].node.accumulated = largest_distance(results, reference_, standard_);
  }
}

/// Drivers fuse neighbouring ops, and some faults show only then.
bool Survey::blame_combinations(const Chain& chain, std::vector<Finding>& findings) const {
  const double least = standard_.quantised() ? standard_.limits().rounding : standard_.limits().step;
  const offload::Trial trial = [&](const Places& run) -> std::optional<std::string> {
    stop_if_cancelled(cancel_);
    const std::optional<offload::DeviceGraph> graph = compile_pieces(region_.compiled().device, units_, {run}).front();
    if (!graph) return std::nullopt;
    DeviceCall call(units_, *graph, reference_);
    if (!call.fits()) return std::nullopt;
    for (const auto& [id, value] : call.run()) {
      const double error = largest_distance({{id, value}}, reference_, standard_);
      const double explained = kUnexplained * largest_distance({{id, chain.values.at(id)}}, reference_, standard_);
      if (error <= std::max(least, explained)) continue;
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
