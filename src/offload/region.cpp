#include "offload/region.h"

#include "base/error.h"

namespace offramp::offload {

Region::Region(int delegate, std::vector<NodeInfo> nodes, const std::string& prefix, const Description& description,
               CompiledGraph compiled, Members members, Tracer tracer)
    : delegate_(delegate),
      nodes_(std::move(nodes)),
      members_(std::move(members)),
      graph_{description.inputs, description.outputs, std::move(compiled)},
      tracer_(std::move(tracer)) {
  std::unordered_map<std::string, const NodeInfo*> by_name;
  for (const NodeInfo& node : nodes_) by_name[node.name] = &node;
  for (const delegate::Node& node : description.graph.nodes) owners_.push_back(by_name[prefix + node.name]);
  Digest digest;
  for (const NodeInfo& node : nodes_) digest.add(node.name);
  signature_ = digest.hex();
}

void Region::note_failure(const std::string& reason) const {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = reason;
}

void Region::run(const cpu::Call& call, std::vector<DeviceEvent>* events) const {
  const std::optional<float> misfit = run_unless_misfit(call, events);
  if (!misfit) return;
  const std::string reason = fmt::format("{} does not fit the device's 16-bit floats", *misfit);
  note_failure(reason);
  throw Error(ErrorCode::device, reason);
}

std::optional<float> Region::run_unless_misfit(const cpu::Call& call, std::vector<DeviceEvent>* events) const {
  if (const std::optional<float> misfit = graph_.find_misfit(call.inputs)) return misfit;
  std::vector<Event> reported;
  try {
    graph_.run(call, events || tracer_ ? &reported : nullptr);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::device) note_failure(error.what());
    throw;
  }
  for (const Event& plain : reported) {
    DeviceEvent event{nodes_.front().device, plain.name, plain.value, plain.unit};
    if (const NodeInfo* owner = plain.node >= 0 && plain.node < owners_.size() ? owners_[plain.node] : nullptr) {
      event.node = owner->name;
      event.sources = owner->sources;
    }
    if (tracer_) tracer_(event);
    if (events) events->push_back(std::move(event));
  }
  return std::nullopt;
}

std::optional<std::string> Region::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

}  // namespace offramp::offload
