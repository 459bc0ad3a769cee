#pragma once

#include <set>

#include "opencl/schedule.h"

namespace offramp::delegate::opencl {

/// A schedule's buffers on the device.
class Memory {
 public:
  /// Uploads the constants and runs the preparations, but for those that the device has already. Adds the keys of the
  /// programs that those take to `programs`.
  Memory(Context& context, const Schedule& schedule, std::set<std::string>& programs);

  Object operator[](Slot slot) const { return slot.index < 0 ? nullptr : buffers_[slot.index]; }
  /// Sets what runs write to zeros, so that a timing meets no slow NaN or subnormal.
  void clear() const;

 private:
  Buffer prepare(const Launch& preparation, const Schedule& schedule);

  Context& context_;
  /// By storage.
  std::vector<Object> buffers_;
  std::vector<Buffer> owned_;
  std::vector<std::pair<Object, size_t>> written_;
};

}  // namespace offramp::delegate::opencl
