#pragma once

#include "capi/storage.h"
#include "offramp/devices.h"
#include "offramp/offramp.h"
#include "offramp/session.h"

// C++ values as C sees them. Each result points into the value, and into `storage`.

namespace offramp::capi {

offramp_entries show_entries(const std::vector<Entry>& entries, Storage& storage);
offramp_compiled_infos show_compiled_infos(const std::vector<CompiledInfo>& infos, Storage& storage);
offramp_outputs show_outputs(const std::vector<NamedTensor>& outputs, Storage& storage);
offramp_device_event show_event(const DeviceEvent& event, Storage& storage);
offramp_explanation show_explanation(const Explanation& explanation, Storage& storage);
offramp_device_infos show_devices(const std::vector<DeviceInfo>& devices, Storage& storage);
offramp_op_tests show_op_tests(const std::vector<OpTest>& tests, Storage& storage);

}  // namespace offramp::capi
