#include "base/elements.h"
#include "base/error.h"
#include "cpu/copy.h"
#include "cpu/pace.h"
#include "cpu/prepare.h"
#include "cpu/remap.h"
#include "cpu/traits.h"
#include "ops/geometry.h"

namespace offramp::cpu {
namespace {

/// The kernel whose output reads the first input at these strides, from the element `start`. An output that is not
/// dense is spaced as those strides are.
Kernel strided_kernel(std::string_view name, const Signature& signature, const Ints& strides, int64_t start = 0) {
  const Slot& output = signature.outputs[0];
  const StridedCopy copy(signature, output.shape, strides, dense_strides(output.shape));
  const size_t offset = byte_size(output.dtype, start);
  if (copy.reads_one_run() || !output.is_dense()) return view_kernel(offset);
  const auto run = [=](const Call& call) {
    copy.run(call.input<std::byte>(0) + offset, call.output<std::byte>(), call.pool);
  };
  return {.name = typed_name(name, signature), .run = run, .takes_unaligned = every_input(signature)};
}

/// The index that `position` takes among `size` elements, the first of which is at position zero.
int64_t padded_index(ops::Pad::Mode mode, int64_t position, int64_t size) {
  if (position >= 0 && position < size) return position;
  switch (mode) {
    case ops::Pad::Mode::constant: break;
    case ops::Pad::Mode::edge: return position < 0 ? 0 : size - 1;
    case ops::Pad::Mode::wrap: return (position % size + size) % size;
    case ops::Pad::Mode::reflect: {
      const int64_t period = std::max<int64_t>(2 * size - 2, 1);
      const int64_t phase = std::abs(position) % period;
      return phase < size ? phase : period - phase;
    }
  }
  return kOutside;
}

/// Negative pads crop first, and the rest is padded from what they leave.
AxisSources padded_indices(ops::Pad::Mode mode, int64_t input, int64_t before, int64_t after, int64_t output) {
  if (before == 0 && after == 0) return {};
  const int64_t first = -std::clamp<int64_t>(before, -input, 0);
  const int64_t kept = input - first + std::clamp<int64_t>(after, -input, 0);
  AxisSources indices(output, kOutside);
  Pace pace;
  for (int64_t i = 0; i < output && kept > 0; ++i) {
    pace.add(8);
    const int64_t index = padded_index(mode, i - std::max<int64_t>(before, 0), kept);
    if (index != kOutside) indices[i] = first + index;
  }
  return indices;
}

}  // namespace

Kernel prepare(const ops::Reshape&, const Signature&) { return view_kernel(); }

Kernel prepare(const ops::Transpose& op, const Signature& signature) {
  return strided_kernel("transpose", signature, permuted(signature.inputs[0].strides(), op.order));
}

Kernel prepare(const ops::Expand&, const Signature& signature) {
  return strided_kernel("expand", signature, signature.inputs[0].broadcast_strides(signature.outputs[0].rank()));
}

Kernel prepare(const ops::Slice&, const Signature& signature) {
  const Ints& shape = signature.inputs[0].shape;
  const Ints starts = to_ints(signature.inputs[1].value);
  const Ints ends = to_ints(signature.inputs[2].value);
  const Ints steps = to_ints(signature.inputs[3].value);
  Ints strides = signature.inputs[0].strides();
  int64_t start = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    start += ops::slice_range(shape[axis], starts[axis], ends[axis], steps[axis]).start.value() * strides[axis];
    if (signature.outputs[0].shape[axis] > 1) strides[axis] *= steps[axis];  // a step that is never taken may be huge
  }
  return strided_kernel("slice", signature, strides, start);
}

Kernel prepare(const ops::Concat& op, const Signature& signature) {
  const Slot& output = signature.outputs[0];
  if (signature.inputs[0].size() == output.size() && signature.inputs[0].is_dense() && output.is_dense())
    return view_kernel();
  struct Part {
    StridedCopy copy;
    size_t input;
    size_t offset;
  };
  std::vector<Part> parts;
  const Ints strides = output.strides();
  int64_t position = 0;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const Ints& shape = signature.inputs[i].shape;
    if (shape[op.axis] == 0) continue;
    parts.push_back({{signature, shape, signature.inputs[i].strides(), strides}, i, byte_size(output.dtype, position)});
    position += shape[op.axis] * strides[op.axis];
  }
  const auto run = [parts](const Call& call) {
    for (const Part& part : parts) {
      const auto* from = call.input<std::byte>(part.input);
      std::byte* to = call.output<std::byte>() + part.offset;
      if (from != to) part.copy.run(from, to, call.pool);  // or it was written in its place
    }
  };
  return {.name = typed_name("concat", signature), .run = run, .takes_unaligned = every_input(signature)};
}

Kernel prepare(const ops::Pad& op, const Signature& signature) {
  const Ints& shape = signature.inputs[0].shape;
  const Ints pads = to_ints(signature.inputs[2].value);
  if (std::ranges::all_of(pads, [](int64_t pad) { return pad <= 0; })) {
    const Ints strides = dense_strides(shape);
    int64_t start = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) start -= pads[axis] * strides[axis];
    return strided_kernel("crop", signature, strides, start);
  }
  std::vector<AxisSources> sources;
  sources.reserve(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    sources.push_back(
        padded_indices(op.mode, shape[axis], pads[axis], pads[shape.size() + axis], signature.outputs[0].shape[axis]));
  }
  return remap_kernel(typed_name("pad", signature), signature, std::move(sources), {});
}

Kernel prepare(const ops::Check& op, const Signature& signature) {
  if (to_ints(signature.inputs[1].value).front() == 0) fail(ErrorCode::invalid_input, "{}", op.problem);
  return view_kernel();
}

}  // namespace offramp::cpu
