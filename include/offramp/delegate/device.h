#pragma once

#include <new>

#include "offramp/delegate/graph.h"
#include "offramp/delegate/options.h"

// A delegate in C++: derive from Device and Compiled, and have `make_table` turn them into the C table.
// offramp/delegate.h says what each call means.

namespace offramp::delegate {

/// Offramp's side of one call.
class Host {
 public:
  explicit Host(const offramp_host* host) : host_(host) {}

  int32_t log_level() const { return host_->log_level; }
  /// A function that may be kept.
  auto log() const { return host_->log; }

  /// Empty where nothing is to be cached.
  std::string cache_folder() const {
    const char* folder = host_->cache_folder(host_);
    return folder ? folder : "";
  }

  bool wants_events() const { return host_->add_event != nullptr; }
  void add_event(const std::string& name, double value, const char* unit, int64_t node = -1) const {
    const offramp_event event{name.c_str(), node, value, unit};
    if (wants_events()) host_->add_event(host_, &event);
  }

 private:
  const offramp_host* host_;
};

struct Traits {
  std::string identity;
  std::vector<DType> dtypes{};
  bool channels_first = false;
  bool half_precision = false;
  bool identity_has_options = false;

  bool takes(DType dtype) const { return std::ranges::count(dtypes, dtype) > 0; }
};

/// A device, as `offramp devices` shows it.
struct Listing {
  std::string name;
  /// Empty if it can be used.
  std::string problem{};
};

using Buffers = std::span<const offramp_buffer>;

class Compiled {
 public:
  virtual ~Compiled() = default;
  virtual void run(size_t graph, Buffers inputs, Buffers outputs, const Host& host) = 0;
  virtual std::string save() { return {}; }
};

/// A derived class also has a constructor from `(const Options&, const Host&)`, and a static function `list`, which
/// takes the same and returns a vector of Listings.
class Device {
 public:
  virtual ~Device() = default;
  virtual Traits traits() const = 0;
  /// Throws where the device does not take it.
  virtual void check(const Graph& graph) = 0;
  virtual std::unique_ptr<Compiled> compile(const Bundle& bundle, const Host& host) = 0;
  /// By default it compiles, which suits a driver that keeps its own cache in `Host::cache_folder`.
  virtual std::unique_ptr<Compiled> load(const Bundle& bundle, std::string_view /*saved*/, const Host& host) {
    return compile(bundle, host);
  }
};

namespace detail {

template <class Action>
int32_t guarded(const offramp_host* host, const Action& action) noexcept {
  try {
    action();
    return OFFRAMP_DELEGATE_OK;
  } catch (const BadOption& error) {
    host->explain(host, error.what());
    return OFFRAMP_DELEGATE_BAD_OPTION;
  } catch (const std::bad_alloc&) {
    return OFFRAMP_DELEGATE_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    host->explain(host, error.what());
  } catch (...) {
    host->explain(host, "the driver threw an exception of its own");
  }
  return OFFRAMP_DELEGATE_FAILED;
}

template <class Derived>
int32_t list_devices(const offramp_host* host, const offramp_option* options, size_t count) {
  return guarded(host, [&] {
    for (const Listing& device : Derived::list(Options({options, count}), Host(host))) {
      host->add_device(host, device.name.c_str(), device.problem.empty() ? nullptr : device.problem.c_str());
    }
  });
}

template <class Derived>
int32_t open(const offramp_host* host, const offramp_option* options, size_t count, void** result) {
  return guarded(host, [&] {
    std::unique_ptr<Device> device = std::make_unique<Derived>(Options({options, count}), Host(host));
    const Traits traits = device->traits();
    offramp_traits plain{traits.identity.c_str(), 0, 0};
    for (const DType dtype : traits.dtypes) plain.dtypes |= uint64_t{1} << static_cast<int>(dtype);
    if (traits.channels_first) plain.flags |= OFFRAMP_CHANNELS_FIRST;
    if (traits.half_precision) plain.flags |= OFFRAMP_HALF_PRECISION;
    if (traits.identity_has_options) plain.flags |= OFFRAMP_IDENTITY_HAS_OPTIONS;
    host->set_traits(host, &plain);
    *result = device.release();
  });
}

inline void close(void* device) { delete static_cast<Device*>(device); }

inline int32_t check(const offramp_host* host, void* device, const offramp_graph* graph) {
  return guarded(host, [&] { static_cast<Device*>(device)->check(from_c(*graph)); });
}

inline int32_t compile(const offramp_host* host, void* device, const offramp_bundle* bundle, void** result) {
  return guarded(host, [&] { *result = static_cast<Device*>(device)->compile(from_c(*bundle), Host(host)).release(); });
}

inline int32_t save(const offramp_host* host, void* compiled) {
  return guarded(host, [&] {
    const std::string bytes = static_cast<Compiled*>(compiled)->save();
    host->write(host, bytes.data(), bytes.size());
  });
}

inline int32_t load(const offramp_host* host, void* device, const offramp_bundle* bundle, const void* bytes,
                    size_t size, void** result) {
  return guarded(host, [&] {
    const std::string_view saved(static_cast<const char*>(bytes), size);
    *result = static_cast<Device*>(device)->load(from_c(*bundle), saved, Host(host)).release();
  });
}

inline int32_t run(const offramp_host* host, void* compiled, size_t graph, const offramp_buffer* inputs,
                   size_t input_count, const offramp_buffer* outputs, size_t output_count) {
  return guarded(host, [&] {
    static_cast<Compiled*>(compiled)->run(graph, {inputs, input_count}, {outputs, output_count}, Host(host));
  });
}

inline void release(void* compiled) { delete static_cast<Compiled*>(compiled); }

}  // namespace detail

template <class Derived>
constexpr offramp_delegate make_table(const char* name, const char* option_keys, const char* note = nullptr) {
  return {.version = OFFRAMP_DELEGATE_VERSION,
          .name = name,
          .option_keys = option_keys,
          .note = note,
          .list_devices = detail::list_devices<Derived>,
          .open = detail::open<Derived>,
          .close = detail::close,
          .check = detail::check,
          .compile = detail::compile,
          .save = detail::save,
          .load = detail::load,
          .run = detail::run,
          .release = detail::release};
}

}  // namespace offramp::delegate
