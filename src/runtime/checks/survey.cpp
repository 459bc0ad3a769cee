#include "runtime/checks/survey.h"

#include "base/elements.h"
#include "base/error.h"
#include "base/progress.h"
#include "offload/kinds.h"
#include "offload/reason.h"

namespace offramp::checks {
namespace {

/// What a device that takes the step apart may meet on the way to its result.
double largest_within(const Step& step, const Tensor& input, const Tensor& output) {
  if (offload::is_named(step.op, {"layer_norm", "group_norm"})) return std::pow(largest_magnitude(input), 2);
  if (!offload::is_named(step.op, {"reduce_mean", "average_pool"})) return 0;
  return largest_magnitude(output) * static_cast<double>(input.size()) / static_cast<double>(output.size());
}

}  // namespace

double largest_distance(const Tensors& found, const Tensors& expected, const Standard& standard) {
  double largest = 0;
  for (const auto& [id, value] : found)
    largest = std::max(largest, distance(value, expected.at(id), standard.meaning(id)));
  return largest;
}

Survey::Survey(const offload::Region& region, const Standard& standard, Machine& machine, bool keeps_all)
    : region_(region),
      units_(*region.members().units),
      members_(region.members().places),
      standard_(standard),
      machine_(machine),
      keeps_all_(keeps_all) {}

void Survey::load(size_t begin, size_t end) {
  if (on_device_.contains(begin) && on_device_.contains(end - 1)) return;
  on_cpu_.clear();
  on_device_.clear();
  std::vector<Places> singles;
  for (size_t place = begin; place < end; ++place) {
    on_cpu_.try_emplace(place, units_, singles.emplace_back(1, members_[place]), machine_);
  }
  for (auto& graph : compile_pieces(region_.compiled().device, units_, singles)) on_device_[begin++] = std::move(graph);
}

std::vector<Finding> Survey::examine(const Tensors& inputs, double error) {
  const Limits& limits = standard_.limits();
  reference_ = inputs;
  seems_right_ = error <= limits.trusted;
  const bool traces = !seems_right_ && error > std::min(limits.step, limits.rounding);
  constexpr size_t kFewUnits = 32;
  const size_t window = traces || keeps_all_ ? members_.size() : kFewUnits;
  std::map<size_t, size_t> last_readers;
  for (const size_t unit : members_) {
    for (const size_t producer : units_.producers()[unit]) last_readers[producer] = unit;
  }

  std::set<TensorId> lost;
  for (const auto& [id, value] : inputs) lost.insert(id);
  std::vector<Finding> findings;
  Progress progress("comparing each step");
  for (size_t place = 0; place < members_.size(); ++place) {
    progress.advance(place, members_.size());
    if (place % window == 0) load(place, std::min(place + window, members_.size()));
    findings.push_back(examine_alone(place, lost));
    for (const size_t producer : units_.producers()[members_[place]]) {
      if (window >= members_.size() || last_readers[producer] != members_[place]) continue;
      for (const TensorId id : units_[producer].steps.back()->outputs) reference_.erase(id);
    }
  }
  if (traces && std::ranges::none_of(findings, &Finding::is_bad)) trace(inputs, error, findings);
  return findings;
}

std::optional<DeviceCall> Survey::call_for(size_t place, const Tensors& known) {
  std::optional<offload::DeviceGraph>& graph = on_device_.at(place);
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
  stop_if_asked();
  reference_.merge(on_cpu_.at(place).run(reference_));
  const NodeInfo& info = region_.nodes()[place];
  Finding finding{{info.name, info.op, info.sources, info.device}, place, place + 1};
  NodeDiff& node = finding.node;
  add_ranges(place, node);
  try {
    if (std::optional<DeviceCall> call = call_for(place, reference_)) {
      const Tensors& found = call->run();
      node.alone = largest_distance(found, reference_, standard_);
      node.reason = find_mistake(place, found);
    }
  } catch (const Error& error) {
    finding.failed = true;
    node.reason = fmt::format("it fails to run alone: {}", offload::as_reason(error));
  }
  if (!node.reason.empty()) node.verdict = NodeDiff::Verdict::fault;
  if (std::string overflow = find_overflow(place, node, node.alone && node.reason.empty(), lost); !overflow.empty()) {
    node.verdict = NodeDiff::Verdict::overflow;
    node.reason = "16-bit floats overflow: " + overflow;
  }
  if (finding.is_bad()) lost.insert(on_cpu_.at(place).outputs().begin(), on_cpu_.at(place).outputs().end());
  return finding;
}

void Survey::add_ranges(size_t place, NodeDiff& node) const {
  node.least = node.greatest = NAN;
  for (const TensorId id : on_cpu_.at(place).outputs()) {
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

std::string Survey::find_mistake(size_t place, const Tensors& found) {
  const Step& step = units_[members_[place]].step();
  const double limit = standard_.limits().step;
  const bool quantises = std::holds_alternative<ops::Quantize>(units_[members_[place]].steps.back()->op);
  // A sum that cancels has only noise left, and is no fault unless that shows.
  const bool may_cancel = offload::is_named(step.op, {"reduce_sum", "reduce_mean", "cum_sum", "average_pool"});
  const auto terms = reference_.find(step.inputs[0]);
  const double noise =
      seems_right_ && may_cancel && terms != reference_.end() ? largest_magnitude(terms->second) * limit / 20 : 0;
  const auto differs = [&](TensorId id, const Tensors& expected) {
    const Tensor& value = found.at(id);
    Meaning meaning = standard_.meaning(id);
    meaning.discrete &= !quantises;
    // A step for the rounding, and what the floats before it may be off by. Many devices flush subnormal halves.
    double slack = std::max(noise, standard_.half_precision() ? 0x1p-14 : 0);
    if (quantises) slack = 1 + std::floor(std::ldexp(limit, bit_width(value.dtype()) - 1));
    const auto exceeds = [&](bool by_element, double most) {
      meaning.by_element = by_element;
      return distance(value, expected.at(id), meaning, slack) > (meaning.discrete ? 0 : most);
    };
    // Narrow accumulators put a few quantised elements several steps out.
    return quantises ? exceeds(false, limit) || exceeds(true, 5 * limit) : exceeds(true, limit);
  };
  for (const auto& [id, value] : found) {
    if (!differs(id, reference_)) continue;
    // A step that magnifies the rounding of its inputs is not at fault for that.
    if (standard_.half_precision() && !differs(id, CpuPiece(units_, {members_[place]}, machine_, true).run(reference_)))
      continue;
    const Worst worst = find_worst(value, reference_.at(id), standard_.meaning(id));
    return fmt::format("a wrong answer: element {} is {:.6g}, and {:.6g} on the CPU", worst.place, worst.found,
                       worst.expected);
  }
  return "";
}

std::string Survey::find_overflow(size_t place, const NodeDiff& node, bool is_right,
                                  const std::set<TensorId>& lost) const {
  const CpuPiece& piece = on_cpu_.at(place);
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

}  // namespace offramp::checks
