#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "offramp/session.h"
#include "text.h"

// What a Session says of itself, as tuples, lists and dicts.

namespace offramp {

inline nb::object describe(const std::optional<Quantization>& quantization) {
  if (!quantization) return nb::none();
  return nb::make_tuple(quantization->scales, quantization->zero_points, quantization->axis);
}

inline nb::list describe(const std::vector<TensorInfo>& tensors) {
  nb::list result;
  for (const TensorInfo& tensor : tensors) {
    nb::list shape;
    for (const Dimension& dimension : tensor.shape) {
      const auto* size = std::get_if<int64_t>(&dimension);
      shape.append(size ? nb::cast(*size) : to_python(std::get<std::string>(dimension)));
    }
    result.append(nb::make_tuple(to_python(tensor.name), static_cast<int>(tensor.dtype),
                                 tensor.sequence ? nb::none() : nb::object(shape), describe(tensor.quantization),
                                 to_python(tensor.alias)));
  }
  return result;
}

inline nb::list entries(const Session& session) {
  nb::list result;
  for (const Entry& entry : session.entries()) {
    result.append(nb::make_tuple(to_python(entry.name), describe(entry.inputs), describe(entry.outputs)));
  }
  return result;
}

inline nb::dict describe(const NodeInfo& node) {
  nb::dict entry;
  entry["name"] = to_python(node.name);
  entry["op"] = node.op;
  entry["sources"] = to_python(node.sources);
  entry["device"] = to_python(node.device);
  entry["kernel"] = node.kernel;
  entry["reason"] = words_to_python(node.reason);
  entry["flops"] = node.flops;
  if (node.microseconds) entry["microseconds"] = *node.microseconds;
  return entry;
}

inline nb::dict describe(const DeviceEvent& event) {
  nb::dict entry;
  entry["name"] = words_to_python(event.name);
  entry["value"] = event.value;
  entry["unit"] = words_to_python(event.unit);
  entry["node"] = event.node.empty() ? nb::none() : to_python(event.node);
  entry["sources"] = to_python(event.sources);
  return entry;
}

inline nb::dict describe(const RegionInfo& region) {
  nb::dict entry;
  entry["device"] = to_python(region.device);
  entry["nodes"] = to_python(region.nodes);
  entry["cached"] = region.cached;
  if (region.error) entry["error"] = *region.error;
  if (!region.microseconds) return entry;
  nb::list events;
  for (const DeviceEvent& event : region.events) events.append(describe(event));
  entry["microseconds"] = *region.microseconds;
  entry["events"] = events;
  return entry;
}

inline nb::dict describe(const Measurement& measurement) {
  nb::list times;
  for (const Measurement::Time& time : measurement.times) {
    nb::dict entry;
    entry["device"] = to_python(time.device);
    entry["microseconds"] = time.microseconds;
    times.append(entry);
  }
  nb::dict entry;
  entry["nodes"] = to_python(measurement.nodes);
  entry["times"] = times;
  entry["chosen"] = to_python(measurement.chosen);
  entry["cached"] = measurement.cached;
  return entry;
}

inline nb::dict describe(const Explanation& explanation) {
  nb::list nodes;
  nb::list regions;
  for (const NodeInfo& node : explanation.nodes) nodes.append(describe(node));
  for (const RegionInfo& region : explanation.regions) regions.append(describe(region));
  nb::dict result;
  result["nodes"] = nodes;
  result["regions"] = regions;
  if (explanation.measurements.empty()) return result;
  nb::list measurements;
  for (const Measurement& measurement : explanation.measurements) measurements.append(describe(measurement));
  result["measurements"] = measurements;
  return result;
}

}  // namespace offramp
