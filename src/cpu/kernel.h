#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/sizes.h"
#include "cpu/memo.h"
#include "cpu/thread_pool.h"
#include "kernels/table.h"

namespace offramp::cpu {

/// How a tensor lies where it is some of the channels of a wider one: in runs of `width` elements, which start `pitch`
/// apart. A run is its last axis, or its last two. Both are zero for a dense tensor.
struct Spacing {
  int64_t width = 0;
  int64_t pitch = 0;
};

/// An input or an output of a step, as a plan sees it.
struct Slot {
  bool present = false;
  DType dtype = DType::float32;
  Ints shape;
  /// Set for every parameter and constant, and for some other inputs. It may be unaligned: see base/elements.h.
  Tensor value;
  /// Whether `value` is the same in every plan, so that what is made from it can go in the step's Memo.
  bool constant = false;
  /// In place of `value`, for a product's constant weights that have yet to be dequantised.
  std::function<Tensor()> compute;
  /// Dense, unless the step is one of those in cpu/channel_views.h.
  Spacing spacing;

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t size() const { return element_count(shape); }
  bool is_dense() const { return spacing.pitch == spacing.width; }
  /// In elements, for every axis.
  Ints strides() const;
  /// Those that read it as if it were broadcast to `axes` axes.
  Ints broadcast_strides(size_t axes) const;
  /// From one run of the last axis to the next.
  int64_t pitch() const { return is_dense() ? shape.back() : spacing.pitch; }
};

/// What a kernel is prepared for. The shapes have passed inference, and some output has elements; an input may not.
struct Signature {
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  const kernels::Table& kernels;
  int threads;
  Memo& memo;
  /// For work done while preparing, such as packing.
  ThreadPool& pool = ThreadPool::alone();
  /// Where this is a band of a step's lines, the whole step. Whatever changes the rounding is chosen for that.
  const Signature* whole = nullptr;

  bool has_input(size_t index) const { return index < inputs.size() && inputs[index].present; }
};

/// The packed weights that a kernel reads first, before it can have fetched any.
struct Opening {
  const float* weights = nullptr;
  int64_t floats = 0;
  /// From one thread's to the next's.
  int64_t stride = 0;
};

class Fetches;

/// One run of a kernel. Its tensors are aligned for their elements, and may end where a page does.
struct Call {
  /// One for each of the signature's inputs; null where that is absent.
  const void* const* inputs;
  void* const* outputs;
  /// `Kernel::scratch_bytes` of unset memory, aligned to `kAlignment`.
  std::byte* scratch;
  ThreadPool& pool;
  /// Set in a profile. A kernel that runs several steps adds to each a measure of the time that it took.
  double* shares = nullptr;
  /// Set for a band of a step: what later bands will need.
  Fetches* fetches = nullptr;
  /// That of the next step which has one. Null where all the weights stay in the cache from run to run.
  const Opening* next = nullptr;

  template <class T>
  const T* input(size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <class T>
  T* output(size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
};

/// A step, ready to run on tensors of known shapes.
struct Kernel {
  /// The algorithm, element type and layout, for people: "depthwise float32 nhwc".
  std::string name;
  /// Allocates nothing, and gives the same bits with any number of threads. Bad data throws `invalid_input`.
  std::function<void(const Call&)> run;
  size_t scratch_bytes = 0;
  /// Where the output is just the bytes of input 0 from this offset on. Such a kernel needs no `run`.
  std::optional<size_t> view_offset;
  /// The inputs, as large in bytes as output 0, whose memory that output may take over. The plan does so only where
  /// no other input of the step shares that memory.
  std::vector<size_t> may_overwrite;
  /// The inputs that `run` reads only as bytes or not at all, so that a constant need not be copied to align it.
  /// In ascending order.
  std::vector<size_t> takes_unaligned;
  /// Whether it has packed input 1 for good, and `run` needs no address for it.
  bool has_own_weights = false;
  /// A band of the output must start at a multiple of this along axis 1, to be computed as it is in the whole.
  int64_t line_multiple = 1;
  /// What it takes of the cache for any band, however small: its packed weights and what it works on.
  int64_t cached_bytes = 0;
  Opening opening{};
};

}  // namespace offramp::cpu
