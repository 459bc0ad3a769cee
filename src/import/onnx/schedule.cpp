#include "import/onnx/schedule.h"

#include <unordered_set>

#include "base/error.h"
#include "base/text.h"
#include "base/watch.h"

namespace offramp::onnx {

void spend_on(Effort& effort, const Names& names) {
  size_t bytes = 0;
  for (const std::string_view name : names) bytes += name.size();
  effort.spend(names.size(), bytes);
}

const Names& Scheduler::names_captured_by(const GraphProto& graph) {
  if (const auto found = captures_.find(&graph); found != captures_.end()) return found->second;
  std::unordered_set<std::string_view> seen{""};
  for (const ValueInfoProto& input : graph.inputs) seen.insert(input.name);
  for (const TensorProto& initializer : graph.initializers) seen.insert(initializer.name);
  for (const NodeProto& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());
  Names names;
  const auto note = [&](std::string_view name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for (const NodeProto& node : graph.nodes) {
    for (const std::string_view name : names_read_by(node)) note(name);
  }
  for (const ValueInfoProto& output : graph.outputs) note(output.name);
  return captures_[&graph] = std::move(names);
}

Names Scheduler::names_read_by(const NodeProto& node) {
  Names names = node.inputs;
  for (const AttributeProto& attribute : node.attributes) {
    if (!attribute.graph) continue;
    const Names& captured = names_captured_by(*attribute.graph);
    spend_on(effort_, captured);
    names.insert(names.end(), captured.begin(), captured.end());
  }
  return names;
}

const Schedule& Scheduler::schedule(const GraphProto& graph) {
  if (const auto found = schedules_.find(&graph); found != schedules_.end()) return found->second;
  return schedules_[&graph] = make_schedule(graph);
}

Schedule Scheduler::make_schedule(const GraphProto& graph) {
  Schedule result;
  effort_.spend(graph.nodes.size());
  std::unordered_map<std::string_view, size_t> producers;
  std::vector<Names> waits_for;
  for (const NodeProto& node : graph.nodes) {
    for (const std::string_view name : node.outputs) {
      if (name.empty() || producers.emplace(name, waits_for.size()).second) continue;
      fail(ErrorCode::invalid_model, "{} is defined twice", quote_if_needed(name));
    }
    stop_if_asked();
    waits_for.push_back(names_read_by(node));
  }

  // Depth first, on a stack of its own: a model in reverse order is as deep as it is long.
  enum class State { untouched, waiting, placed };
  std::vector<State> states(graph.nodes.size(), State::untouched);
  for (size_t first = 0; first < graph.nodes.size(); ++first) {
    if (states[first] == State::placed) continue;
    for (std::vector<size_t> stack{first}; !stack.empty();) {
      const size_t index = stack.back();
      states[index] = State::waiting;
      if (waits_for[index].empty()) {
        states[index] = State::placed;
        for (const std::string_view name : names_read_by(graph.nodes[index]))
          result.last_reads[name] = result.nodes.size();
        result.nodes.push_back(&graph.nodes[index]);
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(waits_for[index].back());
      waits_for[index].pop_back();
      if (producer == producers.end() || states[producer->second] == State::placed) continue;
      if (states[producer->second] == State::waiting) {
        fail(ErrorCode::invalid_model, "the graph has a cycle: {} depends on itself", quote_if_needed(producer->first));
      }
      stack.push_back(producer->second);
    }
  }
  for (const ValueInfoProto& output : graph.outputs) {
    result.last_reads[output.name] = result.nodes.size();
    if (output.shape) result.output_ranks.emplace(output.name, std::ssize(*output.shape));
  }
  result.last_reads.erase("");
  return result;
}

}  // namespace offramp::onnx
