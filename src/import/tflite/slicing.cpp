#include <algorithm>
#include <limits>
#include <utility>

#include "import/formulas.h"
#include "import/tflite/lowerings.h"
#include "import/tflite/tensor_lists.h"

// Ops that cut tensors and join them.

namespace offramp::tflite {
namespace {

constexpr int64_t kBeyond = std::numeric_limits<int64_t>::max();

Value* element(const Call& call, Value* list, int64_t index) { return call.slice(list, 0, index, index + 1); }

/// The bounds of a Slice, each a vector of one element. An axis is whole until it is set.
struct Bounds {
  Bounds(const Call& call, int64_t rank)
      : starts(rank, call.ints({0})), ends(rank, call.ints({kBeyond})), steps(rank, call.ints({1})) {}

  Value* apply(const Call& call, Value* x) const {
    if (starts.empty()) return x;
    return call.emit(ops::Slice{}, {x, call.concat(starts), call.concat(ends), call.concat(steps)});
  }

  Values starts;
  Values ends;
  Values steps;
};

/// Where only data gives the start, as in a loop, a gather needs no new plan for each.
bool comes_from_data(const Value* bound) { return !bound->contents; }

Values slice(const Call& call) {
  Value* x = call.stored(0);
  Value* starts = call.list_for_axes(1, x);
  Value* sizes = call.list_for_axes(2, x);
  require(length_of(starts) == x->rank() && length_of(sizes) == x->rank(),
          "it has {} starts and {} sizes for {} dimensions", length_of(starts), length_of(sizes), x->rank());
  Bounds bounds(call, x->rank());
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    Value* start = element(call, starts, axis);
    Value* size = element(call, sizes, axis);
    if (comes_from_data(start) && size->ints() && size->ints()->front() >= 0) {
      x = call.gather(x, call.add(call.positions(call.as_scalar(size)), start), axis);
      continue;
    }
    bounds.starts[axis] = start;
    if (size->ints() == Ints{-1}) continue;
    bounds.ends[axis] = call.select(call.less(size, call.dim(0)), call.ints({kBeyond}), call.add(start, size));
  }
  return {bounds.apply(call, x)};
}

/// Sets one axis of a STRIDED_SLICE that keeps it. A null bound is left out, as in Python.
void set_range(const Call& call, Bounds& bounds, const Value* x, int64_t axis, Value* start, Value* end, Value* step) {
  Value* zero = call.dim(0);
  Value* backwards = call.less(step, zero);
  const auto either = [&](Value* if_backwards, Value* if_forwards) {
    const std::optional<Ints> known = backwards->ints();
    return !known ? call.select(backwards, if_backwards, if_forwards) : known->front() ? if_backwards : if_forwards;
  };
  if (!end) end = either(call.ints({-kBeyond}), call.ints({kBeyond}));
  if (start && backwards->ints() != Ints{0}) {
    // Backwards from before the first element there is nothing, where a Slice would take that element.
    Value* before_first = call.less(call.add(start, call.dim(x->shape()[axis])), zero);
    end = either(call.select(before_first, call.ints({0}), end), end);
  }
  bounds.starts[axis] = start ? start : either(call.ints({kBeyond}), call.ints({0}));
  bounds.ends[axis] = end;
  bounds.steps[axis] = step;
}

Values strided_slice(const Call& call) {
  Value* x = call.stored(0);
  const Values lists{call.list(1), call.list(2), call.list(3)};
  const int64_t count = length_of(lists[0]);
  require(count <= kMostRank && length_of(lists[1]) == count && length_of(lists[2]) == count,
          "it has {} starts, {} ends and {} strides", count, length_of(lists[1]), length_of(lists[2]));
  const auto has = [&](std::string_view mask, int64_t i) { return (call.options().integer(mask) >> i & 1) != 0; };
  int64_t unnamed = x->rank();
  for (int64_t i = 0; i < count; ++i) unnamed -= !has("ellipsis_mask", i) && !has("new_axis_mask", i);
  require(unnamed >= 0, "it has {} ranges for {} dimensions", x->rank() - unnamed, x->rank());

  Bounds bounds(call, x->rank());
  Ints dropped;
  Ints added;
  for (int64_t i = 0, axis = 0; i < count; ++i) {
    if (has("ellipsis_mask", i)) {
      axis += std::exchange(unnamed, 0);
    } else if (has("new_axis_mask", i)) {
      added.push_back(axis - std::ssize(dropped) + std::ssize(added));
    } else if (has("shrink_axis_mask", i)) {
      Value* index = has("begin_mask", i) ? call.ints({0}) : element(call, lists[0], i);
      if (index->ints() && x->shape()[axis].is_static()) {
        bounds.starts[axis] = index;
        if (index->ints() != Ints{-1}) bounds.ends[axis] = call.add(index, call.dim(1));
      } else {
        x = call.gather(x, index, axis);
      }
      dropped.push_back(axis++);
    } else {
      Value* start = has("begin_mask", i) ? nullptr : element(call, lists[0], i);
      Value* end = has("end_mask", i) ? nullptr : element(call, lists[1], i);
      if (start && end && call.options().flag("offset")) {
        Value* from_end = call.add(start, call.dim(x->shape()[axis]));
        end = call.add(end, call.select(call.less(start, call.dim(0)), from_end, start));
      }
      set_range(call, bounds, x, axis++, start, end, element(call, lists[2], i));
    }
  }
  return {call.unsqueeze(call.squeeze(bounds.apply(call, x), call.ints(dropped)), call.ints(added))};
}

Values split(const Call& call) {
  Value* x = call.stored(1);
  const int64_t axis = call.axis(0, x->rank());
  require(call.output_count() > 0, "it has no outputs");
  return split_into(call, x, axis, Dims(call.output_count(), floor_div(x->shape()[axis], call.output_count())));
}

/// One size may be -1, for the rest.
Values split_v(const Call& call) {
  Value* x = call.stored(0);
  const int64_t axis = call.axis(2, x->rank());
  Value* given = call.list(1);
  require(length_of(given) == call.output_count(), "it has {} sizes for {} outputs", length_of(given),
          call.output_count());
  Dims sizes;
  if (given->constant || (given->contents && call.graph().can_express(*given->contents))) {
    sizes = given->constant ? to_dims(to_ints(given->constant)) : *given->contents;
    Dim rest = x->shape()[axis] - 1;
    for (const Dim& size : sizes) rest = rest - size;
    if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) *open = rest;
  } else {
    Value* rest = call.sub(call.dim(x->shape()[axis] - 1), call.reduce(ReduceKind::sum, given, {0}));
    sizes = call.sizes(call.select(call.less(given, call.dim(0)), rest, given));
  }
  return split_into(call, x, axis, sizes);
}

Values unpack(const Call& call) {
  Value* x = call.stored(0);
  const int64_t axis = resolve_axis(call.options().integer("axis"), x->rank());
  Values parts = split_into(call, x, axis, Dims(call.output_count(), 1));
  for (Value*& part : parts) part = call.squeeze(part, call.ints({axis}));
  return parts;
}

/// Each input as the output stores it. Only uint8 models give them scales of their own.
Values parts_to_join(const Call& call) {
  const TensorDef output = call.output_tensor();
  Values parts = call.stored_from(0);
  require(!parts.empty(), "it has no inputs");
  for (size_t i = 0; i < parts.size() && output.quantization; ++i) {
    const std::optional<Quantization> own = call.input_tensor(i).quantization;
    if (own && (own->scales != output.quantization->scales || own->zero_points != output.quantization->zero_points)) {
      parts[i] = call.store(call.input(i), output);
    }
  }
  return parts;
}

Values concatenation(const Call& call) {
  const Values parts = parts_to_join(call);
  Value* y = parts == call.stored_from(0) ? list_with_item_set(call) : nullptr;
  if (!y) y = call.concat(parts, resolve_axis(call.options().integer("axis"), parts.front()->rank()));
  if (call.activation() == Activation::none) return {y};
  const std::optional<Quantization> quantization = call.output_tensor().quantization;
  return {call.activated(quantization ? dequantize(call, y, *quantization) : call.widen(y))};
}

Values pack(const Call& call) {
  Values parts = parts_to_join(call);
  const int64_t axis = resolve_axis(call.options().integer("axis"), parts.front()->rank() + 1);
  for (Value*& part : parts) part = call.unsqueeze(part, call.ints({axis}));
  return {call.concat(parts, axis)};
}

/// The file has a pair for each axis.
Value* pads_of(const Call& call) {
  return call.as_list(call.reshape(call.transpose(call.stored(1, 2, 2), {1, 0}), Dims{2 * call.stored(0)->rank()}));
}

Values pad(const Call& call) {
  Value* value = call.has_input(2) ? call.as_scalar(call.stored(2)) : call.zero();
  return {call.emit(ops::Pad{}, {call.stored(0), value, pads_of(call)})};
}

Values mirror_pad(const Call& call) {
  Value* x = call.stored(0);
  Value* pads = pads_of(call);
  if (call.options().choice("mode", 2) == 0) return {call.emit(ops::Pad{ops::Pad::Mode::reflect}, {x, nullptr, pads})};
  // The symmetric mode repeats the edge.
  const Dims margins = call.sizes(pads);
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const Dim size = x->shape()[axis];
    const Dim padded = margins[axis] + size + margins[x->rank() + axis];
    if (padded == size) continue;
    Value* places = call.sub(call.positions(call.dim(padded)), call.dim(margins[axis]));
    places = call.binary(BinaryKind::max, places, call.sub(call.dim(-1), places));
    x = call.gather(x, call.binary(BinaryKind::min, places, call.sub(call.dim(size * 2 - 1), places)), axis);
  }
  return {x};
}

Values reverse_v2(const Call& call) {
  Value* x = call.stored(0);
  Value* axes = call.list(1);
  const auto bounds = [&](int64_t reversed, int64_t others) {
    return call.spread(call.ints(Ints(length_of(axes), reversed)), axes, call.ints(Ints(x->rank(), others)));
  };
  return {call.emit(ops::Slice{}, {x, bounds(kBeyond, 0), bounds(-kBeyond, kBeyond), bounds(-1, 1)})};
}

}  // namespace

Lowerings slicing_lowerings() {
  return {
      {"CONCATENATION", concatenation, kAnyNumber, kConcatenationOptions},
      {"MIRROR_PAD", mirror_pad, 2, kMirrorPadOptions},
      {"PACK", pack, kAnyNumber, kPackOptions},
      {"PAD", pad, 3},
      {"PADV2", pad, 3},
      {"REVERSE_V2", reverse_v2, 2},
      {"SLICE", slice, 3},
      {"SPLIT", split, 2},
      {"SPLIT_V", split_v, 3},
      {"STRIDED_SLICE", strided_slice, 4, kStridedSliceOptions},
      {"UNPACK", unpack, 1, kUnpackOptions},
  };
}

}  // namespace offramp::tflite
