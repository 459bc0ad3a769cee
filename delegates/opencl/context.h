#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "opencl/hardware.h"

namespace offramp::delegate::opencl {

/// A file of kernels/, and the macros that it is built with.
struct Variant {
  std::string file;
  std::string macros{};

  std::string key() const { return file + macros; }
};

using Buffer = std::shared_ptr<void>;

/// An open device, and what its bundles share: programs and weights.
class Context {
 public:
  Context(const Api& api, Hardware hardware, bool in_halves);

  const Api api;
  const Hardware hardware;
  /// Whether floats are stored in 16 bits.
  const bool in_halves;

  /// Some drivers are slower with one that times its commands, so there is one of each.
  Object queue(bool timed = false) const { return timed ? timed_queue_.get() : queue_.get(); }
  /// Throws where the device has no room for it beside the others. It must not outlive the context.
  Buffer buffer(uint64_t flags, size_t bytes, const void* elements = nullptr);
  /// The one with this key if a bundle still holds it, as one for other shapes may, and otherwise what `make` gives.
  Buffer shared(const std::string& key, const std::function<Buffer()>& make);
  void forget_released();

  /// Builds it unless it has done so. Throws with the driver's log.
  Object program(const Variant& variant);
  void add_binary(const std::string& key, std::string_view binary);
  std::string binary_of(const std::string& key) const;

  /// What the driver has said of its errors since this was last called.
  std::string take_complaints();

  /// Stands for the kernels' text.
  static size_t source_hash();

 private:
  void build(const std::string& key, Handle program, const std::string& options);

  std::mutex mutex_;
  std::string complaints_;
  Handle context_;
  Handle queue_;
  Handle timed_queue_;
  std::map<std::string, Handle> programs_;
  std::map<std::string, std::weak_ptr<void>> weights_;
  uint64_t allocated_ = 0;
};

}  // namespace offramp::delegate::opencl
