#include "json.h"

#include "print.h"

namespace offramp::cli {
namespace {

Json describe(const std::string& name, DType dtype, const Json& shape) {
  return {{"name", name}, {"dtype", to_string(dtype)}, {"shape", shape}};
}

Json describe(const RegionInfo& region) {
  Json result{{"device", region.device}, {"nodes", region.nodes}, {"cached", region.cached}};
  if (region.error) result["error"] = *region.error;
  if (!region.microseconds) return result;
  result["microseconds"] = *region.microseconds;
  result["events"] = Json::array();
  for (const DeviceEvent& event : region.events) {
    result["events"].push_back({{"name", event.name},
                                {"value", event.value},
                                {"unit", event.unit},
                                {"node", event.node.empty() ? Json() : Json(event.node)},
                                {"sources", event.sources}});
  }
  return result;
}

Json describe(const Measurement& measurement) {
  Json times = Json::array();
  for (const Measurement::Time& time : measurement.times) {
    times.push_back({{"device", time.device}, {"microseconds", time.microseconds}});
  }
  return {
      {"nodes", measurement.nodes}, {"times", times}, {"chosen", measurement.chosen}, {"cached", measurement.cached}};
}

}  // namespace

Json describe(const std::vector<TensorInfo>& tensors) {
  Json list = Json::array();
  for (const TensorInfo& tensor : tensors) {
    Json shape = Json::array();
    for (const Dimension& dimension : tensor.shape) {
      std::visit([&](const auto& size) { shape.push_back(size); }, dimension);
    }
    list.push_back(describe(tensor.name, tensor.dtype, shape));
    if (!tensor.alias.empty()) list.back()["alias"] = tensor.alias;
    if (const auto& by = tensor.quantization) {
      list.back()["quantization"] = {{"scales", by->scales}, {"zero_points", by->zero_points}, {"axis", by->axis}};
    }
  }
  return list;
}

Json describe(const std::vector<NamedTensor>& tensors) {
  Json list = Json::array();
  for (const NamedTensor& item : tensors) list.push_back(describe(item.name, item.tensor.dtype(), item.tensor.shape()));
  return list;
}

Json describe(const Explanation& explanation) {
  Json nodes = Json::array();
  for (const NodeInfo& node : explanation.nodes) {
    nodes.push_back({{"name", node.name},
                     {"op", node.op},
                     {"sources", node.sources},
                     {"device", node.device},
                     {"kernel", value_or_null(node.kernel)},
                     {"reason", value_or_null(node.reason)},
                     {"flops", value_or_null(node.flops)}});
    if (node.microseconds) nodes.back()["microseconds"] = *node.microseconds;
  }
  Json regions = Json::array();
  for (const RegionInfo& region : explanation.regions) regions.push_back(describe(region));
  Json result{{"nodes", nodes}, {"regions", regions}};
  for (const Measurement& measurement : explanation.measurements)
    result["measurements"].push_back(describe(measurement));
  return result;
}

void print_json(const Json& value) { print(value.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n"); }

}  // namespace offramp::cli
