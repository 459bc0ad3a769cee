#include "offload/device.h"

#include <fmt/core.h>

#include "base/watch.h"

namespace offramp::offload {

struct Device::Held : BundleHandle {
  ~Held() {
    if (device) device->clean_up({DriverTask::release, this});
  }

  /// Null until the driver has the bundle.
  std::shared_ptr<Device> device;
};

Bundle::Bundle(const Device& device, const std::vector<const delegate::Graph*>& graphs) {
  Digest digest;
  device.add_to(digest);
  for (const delegate::Graph* graph : graphs) {
    graphs_.emplace_back(*graph).add_to(digest);
    pointers_.push_back(graphs_.back().get());
  }
  key_ = digest.hex();
}

Device::Device(std::unique_ptr<Driver> driver, const Spec& spec, DelegateCall& opening)
    : driver_(std::move(driver)), keyed_options_(spec.options) {
  perform({DriverTask::open}, opening);
  // Nothing may throw from here on, or the device would stay open.
  name_ = std::move(opening.name);
  can_save_ = opening.can_save;
  traits_ = std::move(opening.traits);
  if (traits_.identity_has_options) keyed_options_.clear();
}

Device::~Device() { clean_up({DriverTask::close}); }

void Device::add_to(Digest& digest) const {
  // A built-in delegate's emitters are a part of the release.
  digest.add(OFFRAMP_VERSION).add(name_).add(traits_.identity).add(keyed_options_.size());
  for (const auto& [key, value] : keyed_options_) digest.add(key).add(value);
}

std::string Device::origin() const {
  std::string text = fmt::format("{} on {}", name_, traits_.identity);
  for (const auto& [key, value] : keyed_options_) text += fmt::format(", {}={}", key, value);
  return text + ", with Offramp " OFFRAMP_VERSION;
}

void Device::perform(const DriverTask& task, DelegateCall& call) {
  const auto lock = lock_unless_stopped(mutex_);
  driver_->perform(task, call);
}

void Device::clean_up(const DriverTask& task) {
  const Watch::Scope unwatched(nullptr);
  DelegateCall call;
  perform(task, call);
}

Device::Compiled Device::create(DriverTask::Kind kind, const Bundle& bundle, std::string_view saved,
                                DelegateCall& call) {
  const auto held = std::make_shared<Held>();
  held->key = bundle.key();
  perform({.kind = kind, .handle = held.get(), .bundle = bundle.flat(), .saved = saved}, call);
  held->device = shared_from_this();
  return held;
}

void Device::check(const FlatGraph& graph) {
  DelegateCall call;
  perform({.kind = DriverTask::check, .graph = &graph}, call);
}

Device::Compiled Device::compile(const Bundle& bundle, DelegateCall& call) {
  return create(DriverTask::compile, bundle, {}, call);
}

Device::Compiled Device::load(const Bundle& bundle, std::string_view saved, DelegateCall& call) {
  return create(DriverTask::load, bundle, saved, call);
}

std::string Device::save(const Compiled& compiled) {
  DelegateCall call;
  perform({DriverTask::save, compiled.get()}, call);
  return std::move(call.written);
}

void Device::run(const Compiled& compiled, size_t graph, delegate::Buffers inputs, delegate::Buffers outputs,
                 std::vector<Event>* events) {
  DelegateCall call(events);
  perform(
      {.kind = DriverTask::run, .handle = compiled.get(), .graph_index = graph, .inputs = inputs, .outputs = outputs},
      call);
}

bool Device::has_lost(const Compiled& compiled, size_t graph) {
  const auto lock = lock_unless_stopped(mutex_);
  return driver_->has_lost(*compiled, graph);
}

std::optional<std::string> Device::crash_in_run(const Bundle& bundle, size_t graph) {
  const auto lock = lock_unless_stopped(mutex_);
  return driver_->crash_in_run(bundle.key(), graph);
}

bool Device::has_given_up() {
  const auto lock = lock_unless_stopped(mutex_);
  return driver_->has_given_up();
}

}  // namespace offramp::offload
