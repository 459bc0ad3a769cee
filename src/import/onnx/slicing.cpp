#include <algorithm>
#include <limits>

#include "base/elements.h"
#include "import/onnx/lowerings.h"

// Ops that cut tensors and join them.

namespace offramp::onnx {
namespace {

/// Each list has an entry for each of `axes`. Absent steps are ones.
Value* slice_axes(const Call& call, Value* x, Value* axes, Value* starts, Value* ends, Value* steps = nullptr) {
  const auto filled = [&](int64_t value) { return call.ints(Ints(x->rank(), value)); };
  return call.emit(ops::Slice{}, {x, call.spread(starts, axes, filled(0)),
                                  call.spread(ends, axes, filled(std::numeric_limits<int64_t>::max())),
                                  steps ? call.spread(steps, axes, filled(1)) : filled(1)});
}

Values slice(const Call& call) {
  Value* starts = call.list("starts", 1);
  Value* axes = call.optional_list("axes", 3);
  return {slice_axes(call, call.input(0), axes ? axes : call.ints(iota(length_of(starts))), starts,
                     call.list("ends", 2), call.optional_list("steps", 4))};
}

Values split_at_run_time(const Call& call, Value* x, int64_t axis, Value* sizes) {
  Value* ends = call.emit(ops::CumSum{}, {sizes, call.dim(0)});
  Value* starts = call.sub(ends, sizes);
  Values parts;
  for (int64_t i = 0; i < call.output_count(); ++i) {
    parts.push_back(
        slice_axes(call, x, call.ints({axis}), call.slice(starts, 0, i, i + 1), call.slice(ends, 0, i, i + 1)));
  }
  return parts;
}

/// From opset 18 the last part may be smaller.
Dims equal_parts(const Call& call, const Dim& total) {
  const int64_t count = call.output_count();
  require(call.integer("num_outputs", count) == count, "its num_outputs is {}; it has {} outputs",
          call.integer("num_outputs", count), count);
  if (call.opset() < 18) return Dims(count, floor_div(total, count));
  Dims sizes(count, floor_div(total + (count - 1), count));
  sizes.back() = total - sizes.front() * (count - 1);
  return sizes;
}

Values split(const Call& call) {
  Value* x = call.input(0);
  const int64_t axis = call.axis(x->rank(), 0);
  require(call.output_count() > 0, "it has no outputs");
  Dims sizes;
  if (Value* given = call.optional_list("split", 1); given && length_of(given) > 0) {
    require(length_of(given) == call.output_count(), "it has {} sizes for {} outputs", length_of(given),
            call.output_count());
    sizes = given->constant ? to_dims(to_ints(given->constant)) : given->contents.value_or(Dims{Dim::unknown()});
    if (std::ranges::any_of(sizes, &Dim::is_unknown)) return split_at_run_time(call, x, axis, given);
  } else {
    sizes = equal_parts(call, x->shape()[axis]);
  }
  return split_into(call, x, axis, sizes);
}

Values concat(const Call& call) { return {call.concat(call.all_inputs(), call.axis(call.input(0)->rank()))}; }

Value* pad_axes(const Call& call, ops::Pad::Mode mode, Value* value, Value* axes, Value* before, Value* after) {
  Value* x = call.input(0);
  Value* none = call.ints(Ints(x->rank(), 0));
  return call.emit(ops::Pad{mode},
                   {x, value, call.concat({call.spread(before, axes, none), call.spread(after, axes, none)})});
}

Values pad(const Call& call) {
  Value* x = call.input(0);
  const auto mode = call.choice<ops::Pad::Mode>("mode", {"constant", "reflect", "edge", "wrap"});
  Value* value = call.has("value") ? call.like(x, call.real("value")) : call.optional_input(2);
  const bool has_value = value && mode == ops::Pad::Mode::constant && product(value->shape()) != 0;
  value = has_value ? call.as_scalar(value) : nullptr;
  Value* pads = call.list("pads", 1);
  if (!call.optional_input(3)) return {call.emit(ops::Pad{mode}, {x, value, pads})};
  Value* axes = call.as_list(call.input(3));
  const int64_t count = length_of(axes);
  return {
      pad_axes(call, mode, value, axes, call.slice(pads, 0, 0, count), call.slice(pads, 0, count, length_of(pads)))};
}

Values center_crop_pad(const Call& call) {
  const Value* x = call.input(0);
  Value* axes = call.ints(call.has("axes") ? call.integers("axes") : iota(x->rank()));
  Value* growth = call.sub(call.as_list(call.input(1)), call.gather(call.dims(x->shape()), axes));
  Value* before = call.div(growth, call.like(growth, 2));
  return {pad_axes(call, ops::Pad::Mode::constant, nullptr, axes, before, call.sub(growth, before))};
}

}  // namespace

Lowerings slicing_lowerings() {
  return {
      {"CenterCropPad", center_crop_pad, 2, "axes"},
      {"Concat", concat, kAnyNumber, "axis"},
      {"Pad", pad, 4, "mode pads value"},
      {"Slice", slice, 5, "axes ends starts"},
      {"Split", split, 2, "axis num_outputs split"},
  };
}

}  // namespace offramp::onnx
