#include "offload/device.h"

#include "base/error.h"

namespace offramp::offload {

Bundle::Bundle(const Device& device, const std::vector<const delegate::Graph*>& graphs) {
  Digest digest;
  device.add_to(digest);
  for (const delegate::Graph* graph : graphs) {
    graphs_.emplace_back(*graph).add_to(digest);
    pointers_.push_back(graphs_.back().get());
  }
  key_ = digest.hex();
}

Device::Device(const offramp_delegate& table, Spec spec) : table_(table), spec_(std::move(spec)) {
  DelegateCall call;
  const std::vector<offramp_option> options = flat_options(spec_);
  call.check(table_.open(&call, options.data(), options.size(), &handle_));
  traits_ = std::move(call.traits);
  if (!traits_.identity_has_options) keyed_options_ = spec_.options;
}

Device::~Device() { table_.close(handle_); }

void Device::add_to(Digest& digest) const {
  // A built-in delegate's emitters are a part of the release.
  digest.add(OFFRAMP_VERSION).add(table_.name).add(traits_.identity).add(keyed_options_.size());
  for (const auto& [key, value] : keyed_options_) digest.add(key).add(value);
}

std::string Device::origin() const {
  std::string text = fmt::format("{} on {}", table_.name, traits_.identity);
  for (const auto& [key, value] : keyed_options_) text += fmt::format(", {}={}", key, value);
  return text + ", with Offramp " OFFRAMP_VERSION;
}

template <class Function, class... Arguments>
void Device::invoke(Function function, DelegateCall& call, Arguments... arguments) {
  const std::lock_guard lock(mutex_);
  // Options were checked when the device was opened, so whatever goes wrong now is the device's.
  call.check(function(&call, arguments...) == OFFRAMP_DELEGATE_OK ? OFFRAMP_DELEGATE_OK : OFFRAMP_DELEGATE_FAILED);
}

Device::Compiled Device::own(void* compiled) {
  return {compiled, [device = shared_from_this()](void* handle) {
            const std::lock_guard lock(device->mutex_);
            device->table_.release(handle);
          }};
}

void Device::check(const FlatGraph& graph) {
  DelegateCall call;
  invoke(table_.check, call, handle_, graph.get());
}

Device::Compiled Device::compile(const Bundle& bundle, DelegateCall& call) {
  const offramp_bundle flat = bundle.flat();
  void* compiled = nullptr;
  invoke(table_.compile, call, handle_, &flat, &compiled);
  return own(compiled);
}

Device::Compiled Device::load(const Bundle& bundle, std::string_view saved, DelegateCall& call) {
  const offramp_bundle flat = bundle.flat();
  void* compiled = nullptr;
  invoke(table_.load, call, handle_, &flat, saved.data(), saved.size(), &compiled);
  return own(compiled);
}

std::string Device::save(const Compiled& compiled) {
  DelegateCall call;
  invoke(table_.save, call, compiled.get());
  return std::move(call.written);
}

void Device::run(const Compiled& compiled, size_t graph, delegate::Buffers inputs, delegate::Buffers outputs,
                 std::vector<Event>* events) {
  DelegateCall call(events);
  invoke(table_.run, call, compiled.get(), graph, inputs.data(), inputs.size(), outputs.data(), outputs.size());
}

}  // namespace offramp::offload
