#pragma once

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

/// An open device, and the programs that it has built.
class Context {
 public:
  Context(const Api& api, Hardware hardware, bool in_halves);

  const Api api;
  const Hardware hardware;
  /// Whether floats are stored in 16 bits.
  const bool in_halves;

  /// Some drivers are slower with one that times its commands, so there is one of each.
  Object queue(bool timed = false) const { return timed ? timed_queue_.get() : queue_.get(); }
  Handle buffer(uint64_t flags, size_t bytes, const void* elements = nullptr) const;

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
};

}  // namespace offramp::delegate::opencl
