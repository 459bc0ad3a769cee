#pragma once

#include "program/program.h"

namespace offramp::offload {

/// A tensor that passes between the CPU and a region, and what is done to it on the way.
struct Edge {
  TensorId tensor;
  int64_t count;
  DType on_cpu;
  /// The same, or what stands in for it: int32 for int64, float16 for float32, or uint8, 128 higher, for int8.
  DType on_device;
  /// Whether it holds floats for a device that has 16-bit ones, and whether those are a mask.
  bool half = false;
  bool mask = false;
  /// Of indices: see `index_bounds`. With `wraps`, negative ones count from the end. `reader` names their step.
  Ints bounds{};
  bool wraps = false;
  std::string reader{};

  bool converts() const { return on_cpu != on_device || mask || !bounds.empty(); }
  size_t device_bytes() const { return byte_size(on_device, count); }

  /// A finite float that would be infinite there, if there is one.
  std::optional<float> find_misfit(const void* elements) const;
  /// Throws `invalid_input` for an index that is out of range, and `device` for an integer that does not fit.
  void to_device(const void* from, void* to) const;
  void from_device(const void* from, void* to) const;

  /// `to_device` for a constant.
  Tensor convert(const Tensor& constant) const;
};

}  // namespace offramp::offload
