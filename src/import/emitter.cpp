#include "import/emitter.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "graph/build.h"

namespace offramp {
namespace {

DType compute_type_for(DType dtype) {
  if (is_compute_type(dtype) || dtype == DType::uint64) return dtype;
  if (is_float(dtype)) return DType::float32;
  return dtype == DType::uint32 ? DType::int64 : DType::int32;
}

Value* flip_sign_bit(const Emitter& emitter, Value* x) {
  const Tensor sign_bit = Tensor::from<int64_t>({}, {std::numeric_limits<int64_t>::min()});
  return emitter.binary(BinaryKind::bit_xor, x, emitter.graph().add_constant(sign_bit));
}

}  // namespace

Value* Emitter::ints(const Ints& values) const { return build::ints(graph_, values); }

Value* Emitter::scalar(DType dtype, double value) const { return build::scalar(graph_, dtype, value); }

Value* Emitter::positions(Value* count, int64_t trailing_axes) const {
  return with_trailing_axes(emit(ops::Range{}, {like(count, 0), count, like(count, 1)}), trailing_axes);
}

Value* Emitter::unary(UnaryKind kind, Value* x, double alpha, double beta) const {
  return build::unary(graph_, kind, x, alpha, beta);
}

Value* Emitter::cast(Value* x, DType to) const {
  const bool for_storage = x->dtype() == DType::float32 && (to == DType::float16 || to == DType::bfloat16);
  return for_storage ? emit(ops::Cast{to, true}, {x}) : build::cast(graph_, x, to);
}

Value* Emitter::widen(Value* x) const { return cast(x, compute_type_for(x->dtype())); }

Value* Emitter::widen_bits(Value* x) const { return x->dtype() == DType::uint64 ? cast(x, DType::int64) : widen(x); }

Value* Emitter::widen_ordered(Value* x) const {
  return x->dtype() == DType::uint64 ? flip_sign_bit(*this, widen_bits(x)) : widen(x);
}

Value* Emitter::narrow_ordered(Value* x, DType to) const {
  return cast(to == DType::uint64 ? flip_sign_bit(*this, x) : x, to);
}

Value* Emitter::reshape(Value* x, const Dims& shape) const { return build::reshape(graph_, x, shape); }

Value* Emitter::with_rank(Value* x, int64_t rank) const { return build::with_rank(graph_, x, rank); }

Value* Emitter::with_trailing_axes(Value* x, int64_t count) const {
  Dims shape = x->shape();
  shape.insert(shape.end(), std::max<int64_t>(count, 0), 1);
  return reshape(x, shape);
}

Value* Emitter::to_matrix(Value* x, int64_t axis) const {
  const auto joined = [&](const Dims& sizes) {
    const Dim count = product(sizes);
    return count.is_unknown() ? reduce(ReduceKind::product, dims(sizes), {0}) : dims({count});
  };
  const auto split = x->shape().begin() + axis;
  return reshape(x, concat({joined({x->shape().begin(), split}), joined({split, x->shape().end()})}));
}

Value* Emitter::other_axes(Value* axes, int64_t rank) const {
  check_rank(length_of(axes));
  return spread(ints(Ints(length_of(axes), 0)), axes, ints(Ints(rank, 1)));
}

Value* Emitter::squeeze(Value* x, Value* axes) const {
  if (const std::optional<Ints> known = axes->ints()) {
    Ints dropped = resolve_axes(*known, x->rank());
    std::ranges::sort(dropped, std::greater{});
    Dims shape = x->shape();
    for (const int64_t axis : dropped) {
      require(may_equal(shape[axis], 1), "axis {} has size {}; expected 1", axis, to_string(shape[axis]));
      shape.erase(shape.begin() + axis);
    }
    return reshape(x, shape);
  }
  // Each kept size goes to its place counted from 1, and the dropped ones to place 0.
  Value* kept = other_axes(axes, x->rank());
  Value* places = mul(emit(ops::CumSum{}, {kept, dim(0)}), kept);
  Value* sizes = emit(ops::ScatterElements{}, {ints(Ints(x->rank() + 1, 1)), places, dims(x->shape())});
  return reshape(x, slice(sizes, 0, 1, 1 + x->rank() - length_of(axes)));
}

Value* Emitter::unsqueeze(Value* x, Value* axes) const {
  const int64_t rank = x->rank() + length_of(axes);
  check_rank(rank);
  if (const std::optional<Ints> known = axes->ints()) {
    Ints added = resolve_axes(*known, rank);
    std::ranges::sort(added);
    Dims shape = x->shape();
    for (const int64_t axis : added) shape.insert(shape.begin() + axis, 1);
    return reshape(x, shape);
  }
  Value* kept = other_axes(axes, rank);
  Value* places = mul(emit(ops::CumSum{}, {kept, dim(0)}), kept);
  return reshape(x, gather(concat({ints({1}), dims(x->shape())}), places));
}

Value* Emitter::expand(Value* x, const Dims& shape) const {
  return shape == x->shape() ? x : emit(ops::Expand{}, {x, dims(shape)});
}

Value* Emitter::transpose(Value* x, const Ints& order) const { return build::transpose(graph_, x, order); }

Value* Emitter::channels_last(Value* x) const { return transpose(x, build::channels_last_order(x->rank())); }

Value* Emitter::channels_first(Value* x) const { return transpose(x, build::channels_first_order(x->rank())); }

Value* Emitter::slice(Value* x, int64_t axis, const Dim& start, const Dim& end) const {
  return build::slice(graph_, x, axis, start, end);
}

Value* Emitter::concat(Values parts, int64_t axis) const {
  return parts.size() == 1 ? parts.front() : emit(ops::Concat{axis}, std::move(parts));
}

Value* Emitter::as_scalar(Value* x) const {
  if (!may_equal(product(x->shape()), 1)) {
    fail(ErrorCode::invalid_model, "an input is {}; expected one element", to_string(x->type));
  }
  return reshape(x, Dims{});
}

Value* Emitter::as_list(Value* x) const {
  if (x->rank() > 1 || !is_integer(x->dtype())) {
    fail(ErrorCode::invalid_model, "an input is {}; expected a list of integers", to_string(x->type));
  }
  Value* list = cast(with_rank(x, 1), DType::int64);
  length_of(list);
  return list;
}

Value* Emitter::spread(Value* values, Value* axes, Value* defaults) const {
  require(length_of(values) == length_of(axes), "it has {} values for {} axes", length_of(values), length_of(axes));
  const int64_t count = length_of(defaults);
  require(length_of(axes) <= count, "it names {} axes; expected at most {}", length_of(axes), count);
  const std::optional<Ints> known = axes->ints();
  if (!known) return emit(ops::ScatterElements{}, {defaults, axes, values});
  const Ints places = resolve_axes(*known, count);
  Ints order = iota(count);
  if (places == order) return values;
  // Inference follows sizes through these two ops, and not through a scatter.
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = count + static_cast<int64_t>(i);
  return gather(concat({defaults, values}), ints(order));
}

int64_t length_of(const Value* vector) {
  // Room for the sizes of a Split into many parts, while lists of this length stay cheap.
  constexpr int64_t kLongestList = 1 << 16;
  require(vector->rank() == 1, "an input has {} dimensions; expected a list", vector->rank());
  const Dim& length = vector->shape().front();
  require_supported(length.is_static(), "the length of a list among its inputs is known only when the model runs");
  if (length.value() > kLongestList) {
    fail(ErrorCode::limit, "a list has {} elements; the most is {}", length.value(), kLongestList);
  }
  return length.value();
}

Value* require_rank_within(Value* x, size_t index, int64_t least, int64_t most) {
  if (x->rank() >= least && x->rank() <= most) return x;
  const char* bound = least == most ? "" : x->rank() < least ? "at least " : "at most ";
  fail(ErrorCode::invalid_model, "input {} is {}; expected {}{} dimensions", index, to_string(x->type), bound,
       x->rank() < least ? least : most);
}

int64_t resolve_axis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for {} dimensions", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints resolve_axes(Ints axes, int64_t rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    axis = resolve_axis(axis, rank);
    require(!seen[axis], "axis {} is given twice", axis);
    seen[axis] = true;
  }
  return axes;
}

Ints distinct_axes(Ints axes, int64_t rank) {
  for (int64_t& axis : axes) axis = resolve_axis(axis, rank);
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

Ints axes_from(int64_t first, int64_t rank) {
  Ints axes;
  for (int64_t axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace offramp
