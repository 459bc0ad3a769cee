#include "capi/results.h"

namespace offramp::capi {
namespace {

static_assert(static_cast<int>(OpTest::Outcome::passed) == OFFRAMP_OUTCOME_PASSED &&
              static_cast<int>(OpTest::Outcome::failed) == OFFRAMP_OUTCOME_FAILED);

const char* text_or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }
const char* text_or_null(const std::optional<std::string>& text) { return text ? text->c_str() : nullptr; }

/// An array of pointers, which lets the structs grow.
template <class Shown, class Item>
const Shown* const* show_each(const std::vector<Item>& items, Shown (*show)(const Item&, Storage&), Storage& storage) {
  const auto** shown = storage.array<const Shown*>(items.size());
  for (size_t i = 0; i < items.size(); ++i) shown[i] = storage.keep(show(items[i], storage));
  return shown;
}

offramp_strings show_strings(const std::vector<std::string>& strings, Storage& storage) {
  const auto** items = storage.array<const char*>(strings.size());
  for (size_t i = 0; i < strings.size(); ++i) items[i] = strings[i].c_str();
  return {strings.size(), items};
}

offramp_quantization show_quantization(const Quantization& quantization) {
  return {quantization.scales.size(), quantization.scales.data(), quantization.zero_points.data(), quantization.axis};
}

offramp_tensor_info show_info(const TensorInfo& info, Storage& storage) {
  auto* shape = storage.array<int64_t>(info.shape.size());
  const auto** names = storage.array<const char*>(info.shape.size());
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    const auto* name = std::get_if<std::string>(&info.shape[axis]);
    shape[axis] = name ? -1 : std::get<int64_t>(info.shape[axis]);
    names[axis] = name ? name->c_str() : nullptr;
  }
  return {.name = info.name.c_str(),
          .alias = text_or_null(info.alias),
          .dtype = static_cast<int32_t>(info.dtype),
          .sequence = info.sequence,
          .optional = info.optional,
          .rank = info.shape.size(),
          .shape = shape,
          .dimension_names = names,
          .quantization = info.quantization ? storage.keep(show_quantization(*info.quantization)) : nullptr};
}

offramp_entry show_entry(const Entry& entry, Storage& storage) {
  return {.name = entry.name.c_str(),
          .inputs = {entry.inputs.size(), show_each(entry.inputs, show_info, storage)},
          .outputs = {entry.outputs.size(), show_each(entry.outputs, show_info, storage)}};
}

offramp_compiled_info show_compiled_info(const CompiledInfo& info, Storage& storage) {
  return {info.format_version, info.release.c_str(), info.target.c_str(), show_strings(info.delegates, storage)};
}

offramp_output show_tensor(const Tensor& tensor, Storage& /*storage*/) {
  return {.name = "",
          .present = 1,
          .dtype = static_cast<int32_t>(tensor.dtype()),
          .rank = tensor.shape().size(),
          .shape = tensor.shape().data(),
          .data = tensor.data(),
          .byte_size = tensor.byte_size()};
}

offramp_output show_output(const NamedTensor& output, Storage& storage) {
  offramp_output shown = output.tensor ? show_tensor(output.tensor, storage) : offramp_output{};
  shown.name = output.name.c_str();
  if (output.sequence) {
    shown.present = shown.sequence = 1;
    shown.items = {output.sequence->size(), show_each(*output.sequence, show_tensor, storage)};
  }
  return shown;
}

offramp_node_info show_node(const NodeInfo& node, Storage& storage) {
  return {.name = node.name.c_str(),
          .op = node.op.c_str(),
          .sources = show_strings(node.sources, storage),
          .device = node.device.c_str(),
          .kernel = text_or_null(node.kernel),
          .reason = text_or_null(node.reason),
          .flops = node.flops.value_or(-1),
          .microseconds = node.microseconds.value_or(-1)};
}

offramp_region_info show_region(const RegionInfo& region, Storage& storage) {
  return {.device = region.device.c_str(),
          .nodes = show_strings(region.nodes, storage),
          .cached = region.cached,
          .microseconds = region.microseconds.value_or(-1),
          .event_count = region.events.size(),
          .events = show_each(region.events, show_event, storage),
          .error = region.error.value_or(-1)};
}

offramp_measured_time show_time(const Measurement::Time& time, Storage& /*storage*/) {
  return {time.device.c_str(), time.microseconds};
}

offramp_measurement show_measurement(const Measurement& measurement, Storage& storage) {
  return {.nodes = show_strings(measurement.nodes, storage),
          .time_count = measurement.times.size(),
          .times = show_each(measurement.times, show_time, storage),
          .chosen = measurement.chosen.c_str(),
          .cached = measurement.cached};
}

offramp_device_info show_device(const DeviceInfo& device, Storage& /*storage*/) {
  return {.delegate = device.delegate.c_str(),
          .name = device.name.c_str(),
          .available = device.available,
          .reason = text_or_null(device.reason),
          .note = text_or_null(device.note)};
}

offramp_op_test show_op_test(const OpTest& test, Storage& /*storage*/) {
  return {test.name.c_str(), static_cast<int32_t>(test.outcome), test.error.value_or(-1), text_or_null(test.reason)};
}

}  // namespace

offramp_entries show_entries(const std::vector<Entry>& entries, Storage& storage) {
  return {entries.size(), show_each(entries, show_entry, storage)};
}

offramp_compiled_infos show_compiled_infos(const std::vector<CompiledInfo>& infos, Storage& storage) {
  return {infos.size(), show_each(infos, show_compiled_info, storage)};
}

offramp_outputs show_outputs(const std::vector<NamedTensor>& outputs, Storage& storage) {
  return {outputs.size(), show_each(outputs, show_output, storage)};
}

offramp_device_event show_event(const DeviceEvent& event, Storage& storage) {
  return {.device = event.device.c_str(),
          .name = event.name.c_str(),
          .value = event.value,
          .unit = event.unit.c_str(),
          .node = text_or_null(event.node),
          .sources = show_strings(event.sources, storage)};
}

offramp_explanation show_explanation(const Explanation& explanation, Storage& storage) {
  return {.node_count = explanation.nodes.size(),
          .nodes = show_each(explanation.nodes, show_node, storage),
          .region_count = explanation.regions.size(),
          .regions = show_each(explanation.regions, show_region, storage),
          .measurement_count = explanation.measurements.size(),
          .measurements = show_each(explanation.measurements, show_measurement, storage)};
}

offramp_device_infos show_devices(const std::vector<DeviceInfo>& devices, Storage& storage) {
  return {devices.size(), show_each(devices, show_device, storage)};
}

offramp_op_tests show_op_tests(const std::vector<OpTest>& tests, Storage& storage) {
  return {tests.size(), show_each(tests, show_op_test, storage)};
}

}  // namespace offramp::capi
