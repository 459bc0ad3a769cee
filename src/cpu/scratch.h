#pragma once

#include <array>

#include "base/memory.h"
#include "cpu/kernel.h"

namespace offramp::cpu {

/// Takes room for `floats` more in a kernel's scratch, and returns the offset in bytes.
size_t reserve_scratch(Kernel& kernel, int64_t floats);

/// Likewise for bytes. A vector may be read from the last of them.
size_t reserve_bytes(Kernel& kernel, int64_t bytes);

inline float* scratch_at(const Call& call, size_t offset) { return reinterpret_cast<float*>(call.scratch + offset); }

/// An array in a kernel's scratch for each of the pool's workers.
template <class T>
class WorkerArrays {
 public:
  WorkerArrays(Kernel& kernel, const Signature& signature, int64_t count)
      : stride_(round_up(element_count(std::array<int64_t, 2>{count, sizeof(T)}), kAlignment)),
        offset_(reserve_scratch(kernel, element_count(std::array<int64_t, 2>{stride_ / 4, signature.threads}))) {}

  T* of(const Call& call, int worker) const { return reinterpret_cast<T*>(call.scratch + offset_ + worker * stride_); }

 private:
  int64_t stride_;
  size_t offset_;
};

}  // namespace offramp::cpu
