#include "runtime/explain.h"

#include <algorithm>

#include "base/text.h"
#include "offload/connections.h"

namespace offramp {
namespace {

/// Shares a region's time out by the driver's times for its nodes or, failing those, by their arithmetic.
void share_out(const StepCost& cost, std::span<NodeInfo> nodes) {
  std::map<std::string, double> shares;
  for (const DeviceEvent& event : cost.events) {
    const bool is_time = event.unit == "us" || event.unit == "cycles";
    if (is_time && !event.node.empty() && event.value > 0) shares[event.node] += event.value;
  }
  if (shares.empty()) {
    for (const NodeInfo& node : nodes) shares[node.name] = static_cast<double>(*node.flops) + 1;
  }
  double total = 0;
  for (const auto& [name, share] : shares) total += share;
  for (NodeInfo& node : nodes) {
    node.microseconds = cost.microseconds * shares[node.name] / total;
    node.flops = std::min(*node.flops, INT64_MAX / std::max<int64_t>(cost.runs, 1)) * cost.runs;
  }
}

/// Orders the spans, counts time from the first, and adds to a body's bytes those of the frames around it.
void join_spans(std::vector<Span>& spans) {
  // One that holds another comes first: the caller's, or else the longer, or else the control flow's.
  std::sort(spans.begin(), spans.end(), [](const Span& a, const Span& b) {
    return std::tie(a.start, a.thread, b.end, a.first_node) < std::tie(b.start, b.thread, a.end, b.first_node);
  });
  const double origin = spans.empty() ? 0 : spans.front().start;
  std::vector<const Span*> open;
  for (Span& span : spans) {
    span.start -= origin;
    span.end -= origin;
    if (span.thread > 0) {
      span.live_bytes = open.back()->live_bytes;
      continue;
    }
    while (!open.empty() && open.back()->end <= span.start) open.pop_back();
    if (!open.empty()) span.live_bytes += open.back()->live_bytes;
    open.push_back(&span);
  }
}

class Explainer {
 public:
  Explainer(const offload::Placement& placement, const StepCosts* costs) : placement_(placement), costs_(costs) {}

  /// Returns the time of all the steps.
  double add_steps(const Executable& executable, const std::string& prefix) {
    std::vector<const PlannedStep*> planned(executable.steps.size());
    const std::shared_ptr<const Plan> last = executable.plans.latest();
    for (const Plan* plan = last.get(); plan; plan = plan->previous.get()) {
      for (size_t i = 0; i < plan->steps.size(); ++i) planned[plan->first_step + i] = &plan->steps[i];
    }
    std::vector<const Step*> makers(executable.program.tensors().size());
    for (const Step& step : executable.program.steps()) {
      for (const TensorId output : step.outputs) makers[output] = &step;
    }
    std::vector<const Step*> fused = makers;
    for (const Step& step : executable.steps) {
      for (const TensorId output : step.outputs) fused[output] = nullptr;
    }
    double total = 0;
    for (size_t i = 0; i < executable.steps.size(); ++i) {
      const Step& step = executable.steps[i];
      const StepCost cost = costs_ && costs_->contains(&step) ? costs_->at(&step) : StepCost{};
      total += cost.microseconds;
      if (const auto* op = std::get_if<ops::Opaque>(&step.op)) {
        add_region(*placement_.regions[op->index], cost);
        continue;
      }
      const size_t place = explanation.nodes.size();
      explanation.nodes.push_back(on_cpu(step, prefix + step.name, planned[i]));
      offload::list_tensors(explanation.nodes.back(), step, executable.program, prefix);
      for (Span span : cost.spans) {
        span.first_node = place + 1 - span.node_count;
        explanation.timeline.push_back(span);
      }
      const std::string reason =
          placement_.reasons.empty() ? placement_.other_reason : reasons_for(*makers[step.outputs[0]], fused, prefix);
      if (!reason.empty()) explanation.nodes.back().reason = reason;
      double in_bodies = 0;
      for (size_t body = 0; body < step.bodies.size(); ++body) {
        in_bodies += add_steps(*executable.bodies[i][body], prefix + body_prefix(step, body));
        connect_body(place, step, body, executable.program, prefix);
      }
      if (!costs_) continue;
      explanation.nodes[place].flops = cost.flops;
      explanation.nodes[place].microseconds = std::max(cost.microseconds - in_bodies, 0.0);
    }
    return total;
  }

  Explanation explanation;

 private:
  static NodeInfo on_cpu(const Step& step, const std::string& name, const PlannedStep* planned) {
    NodeInfo node{name, std::string(op_name(step.op)), step.sources, "cpu"};
    if (planned) {
      node.kernel = planned->kernel.name;
      node.flops = planned->flops;
    }
    return node;
  }

  /// Makes the nodes after `place` read the step's arguments in place of the body's, and the step read its results.
  void connect_body(size_t place, const Step& step, size_t body, const Program& outer, const std::string& prefix) {
    const Program& program = *step.bodies[body];
    const std::string inner_prefix = prefix + body_prefix(step, body);
    for (const ProgramOutput& output : program.outputs()) {
      const bool is_argument = std::ranges::count(program.inputs(), output.tensor) > 0;
      const ProgramTensor& tensor = program.tensors()[output.tensor];
      if (!is_argument && !tensor.constant) explanation.nodes[place].inputs.push_back(inner_prefix + tensor.name);
    }
    // They match from the end. A loop's index falls on its `start`.
    for (size_t back = 1; back <= program.inputs().size(); ++back) {
      const std::string name = inner_prefix + program.tensors()[program.inputs()[program.inputs().size() - back]].name;
      const ProgramTensor& argument = outer.tensors()[step.inputs[step.inputs.size() - back]];
      for (NodeInfo& node : std::span(explanation.nodes).subspan(place + 1)) {
        if (std::erase(node.inputs, name) > 0 && !argument.constant) node.inputs.push_back(prefix + argument.name);
      }
    }
  }

  /// Each step that the CPU has fused into `last` may be there for a reason of its own. `fused` is by their results.
  std::string reasons_for(const Step& last, const std::vector<const Step*>& fused, const std::string& prefix) const {
    std::set<const Step*> parts{&last};
    for (std::vector<const Step*> open{&last}; !open.empty();) {
      const Step* part = open.back();
      open.pop_back();
      for (const TensorId input : part->inputs) {
        if (input != kAbsent && fused[input] && parts.insert(fused[input]).second) open.push_back(fused[input]);
      }
    }
    std::vector<std::string> reasons;
    for (const Step* part : parts) {
      const auto listed = placement_.reasons.find(prefix + part->name);
      if (listed == placement_.reasons.end() || std::ranges::count(reasons, listed->second) > 0) continue;
      reasons.push_back(listed->second);
    }
    return reasons.empty() ? placement_.other_reason : join(reasons, "; ");
  }

  void add_region(const offload::Region& region, const StepCost& cost) {
    RegionInfo& info =
        explanation.regions.emplace_back(RegionInfo{region.nodes().front().device, {}, region.compiled().cached});
    for (Span span : cost.spans) {
      span.first_node = explanation.nodes.size();
      span.node_count = region.nodes().size();
      explanation.timeline.push_back(span);
    }
    for (const NodeInfo& node : region.nodes()) {
      info.nodes.push_back(node.name);
      explanation.nodes.push_back(node);
    }
    if (!costs_) return;
    info.microseconds = cost.microseconds;
    info.events = cost.events;
    share_out(cost, std::span(explanation.nodes).last(info.nodes.size()));
  }

  const offload::Placement& placement_;
  const StepCosts* costs_;
};

}  // namespace

Explanation explain_steps(const Executable& executable, const offload::Placement& placement, const StepCosts* costs) {
  Explainer explainer(placement, costs);
  explainer.add_steps(executable, "");
  join_spans(explainer.explanation.timeline);
  return std::move(explainer.explanation);
}

}  // namespace offramp
