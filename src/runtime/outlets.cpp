#include "runtime/outlets.h"

namespace offramp {

void open_outlets(Plan& plan, const std::unordered_map<TensorId, Outlet>& made) {
  std::unordered_map<TensorId, size_t> starts;
  for (size_t i = 0; i < plan.handed.size(); ++i) {
    const PlacedTensor& output = plan.handed[i];
    const auto found = made.find(output.location.tensor);
    if (found == made.end() || found->second.bytes != byte_size(output.dtype, element_count(output.shape))) continue;
    // Of an output that is repeated, only the first is written in place.
    if (starts.emplace(found->first, found->second.offset).second) plan.outlets.emplace_back(found->second).output = i;
  }

  const auto redirect = [&](Location& location) {
    const auto start = starts.find(location.tensor);
    if (start == starts.end()) return;
    location.space = Location::Space::frame;
    location.offset -= start->second;
  };
  for (PlannedStep& step : plan.steps) {
    for (Location& input : step.inputs) redirect(input);
    for (Location& output : step.outputs) redirect(output);
    for (PlacedTensor& argument : step.arguments) redirect(argument.location);
  }
  for (PlacedTensor& output : plan.handed) redirect(output.location);
}

}  // namespace offramp
