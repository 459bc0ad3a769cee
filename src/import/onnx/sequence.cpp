#include "import/onnx/sequence.h"

#include <algorithm>
#include <limits>

#include "base/elements.h"
#include "base/error.h"
#include "graph/port.h"
#include "import/control.h"
#include "import/formulas.h"

namespace offramp::onnx::sequence {
namespace {

/// Beyond this, a list would make the graph large.
constexpr int64_t kMostListedParts = 1024;
/// Each insertion or erasure copies a list, so a longer one is packed.
constexpr size_t kLongestEditedList = 4096;
constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

/// What packed sequences are computed with. All its numbers are int64.
class Packed : public Emitter {
 public:
  explicit Packed(const Emitter& emitter) : Emitter(emitter) {}

  Value* vector(Value* scalar) const { return with_rank(scalar, 1); }
  Value* flat(Value* x) const { return reshape(x, ints({-1})); }
  Value* running_sum(Value* x, bool exclusive) const { return emit(ops::CumSum{exclusive}, {x, dim(0)}); }
  Value* total(ReduceKind kind, Value* x) const { return as_scalar(reduce(kind, x, iota(x->rank()))); }

  Value* check_all(Value* x, Value* conditions, const std::string& problem) const {
    Value* failures = total(ReduceKind::sum, cast(unary(UnaryKind::bit_not, conditions), DType::int64));
    return emit_check(graph(), x, equal(failures, dim(0)), problem);
  }

  /// Along the first axis.
  Value* rows(Value* x, Value* start, Value* end) const {
    const auto bounds = [&](Value* first, int64_t rest) {
      return concat({vector(first), ints(Ints(x->rank() - 1, rest))});
    };
    return emit(ops::Slice{}, {x, bounds(start, 0), bounds(end, kEnd), ints(Ints(x->rank(), 1))});
  }

  /// Where each tensor starts among the elements, and where the last one ends.
  Value* offsets(Value* table) const {
    Value* counts = flat(reduce(ReduceKind::product, slice(table, 1, 1, kSequenceColumns), {1}));
    return running_sum(concat({ints({0}), counts}), false);
  }

  /// Counted from the start. It must be below the length plus `extra`.
  Value* place(const Item& sequence, Value* position, int64_t extra) const {
    Value* given = cast(as_scalar(position), DType::int64);
    Value* index = select(less(given, dim(0)), add(given, dim(length(sequence))), given);
    Value* fits = binary(BinaryKind::bit_and, less_equal(dim(0), index), less(index, dim(length(sequence) + extra)));
    return emit_check(graph(), index, fits, "a position is outside its sequence");
  }

  /// `sequence` with its tensors from `start` to `end` replaced by those of `middle`.
  Item splice(const Item& sequence, Value* start, Value* end, const Item& middle) const {
    const auto around = [&](size_t part, Value* from, Value* to) {
      Value* x = sequence.values[part];
      return concat({rows(x, dim(0), from), middle.values[part], rows(x, to, dim(kEnd))});
    };
    Value* starts = offsets(sequence.values[1]);
    return {common_form(sequence.form, middle.form),
            {around(0, gather(starts, start), gather(starts, end)), around(1, start, end)},
            true};
  }

  /// The sizes of some rows of a table, checked against the rank, which a model may only have declared.
  Value* sizes(Value* table, int64_t rank) const {
    Value* ranks = slice(table, 1, 0, 1);
    return check_all(slice(table, 1, 1, 1 + rank), equal(ranks, dim(rank)),
                     fmt::format("a tensor in a sequence does not have {} dimensions", rank));
  }

  /// A tensor [outer, length, inner] is cut along its middle axis into parts of `lengths`, which are then laid end to
  /// end. For each of its outer * length rows, this gives the row that it becomes.
  Value* packed_rows(Value* lengths, Value* outer, Value* length) const {
    Value* starts = running_sum(lengths, true);
    Value* none = emit(ops::Expand{}, {dim(0), vector(add(length, dim(1)))});
    Value* ends = emit(ops::ScatterElements{0, ops::Combine::add},
                       {none, add(starts, lengths), expand(dim(1), lengths->shape())});
    Value* along = positions(length);
    Value* part = gather(running_sum(ends, false), along);
    Value* start = gather(starts, part);
    return flat(add(add(mul(start, outer), sub(along, start)), mul(positions(outer, 1), gather(lengths, part))));
  }
};

int64_t rank_of(const Item& sequence) {
  require(sequence.form.rank != Form::kNoTensor, "its sequence is always empty");
  require_supported(sequence.form.rank >= 0, "the number of dimensions of the tensors in its sequence is not fixed");
  require_supported(sequence.form.rank <= kMostSequenceRank, "a tensor in a sequence has {} dimensions; the most is {}",
                    sequence.form.rank, kMostSequenceRank);
  return sequence.form.rank;
}

/// The place in a list that `position` names, if both are known.
std::optional<int64_t> listed_place(const Item& sequence, const Value* position, int64_t extra) {
  require(is_integer(position->dtype()) && may_equal(product(position->shape()), 1),
          "its position is {}; expected one integer", to_string(position->type));
  if (sequence.packed || !position->ints()) return std::nullopt;
  const int64_t count = std::ssize(sequence.values);
  const int64_t index = position->ints()->front();
  require(index >= -count && index < count + extra, "position {} is outside a sequence of {} tensors", index, count);
  return index < 0 ? index + count : index;
}

/// The sizes of the parts, if they are known and few.
std::optional<Dims> listed_sizes(const Dim& length, const Value* sizes) {
  if (sizes && sizes->rank() == 1) {
    if (sizes->constant && sizes->constant.size() > kMostListedParts) return std::nullopt;
    const Dims listed = sizes->constant ? to_dims(to_ints(sizes->constant)) : sizes->contents.value_or(Dims());
    const bool known = !listed.empty() && to_static(listed) && length.is_static();
    return known ? std::optional(listed) : std::nullopt;
  }
  if (!length.is_static() || (sizes && !sizes->ints())) return std::nullopt;
  const int64_t size = sizes ? sizes->ints()->front() : 1;
  require(size > 0, "the size of its parts is {}; expected at least 1", size);
  if (length.value() / size > kMostListedParts) return std::nullopt;
  Dims listed(length.value() / size, size);
  if (length.value() % size != 0) listed.emplace_back(length.value() % size);
  return listed;
}

Value* part_lengths(const Packed& p, const Dim& length, Value* sizes) {
  if (!sizes) return p.expand(p.dim(1), {length});
  sizes = p.cast(sizes, DType::int64);
  if (sizes->rank() == 1) {
    sizes = p.check_all(sizes, p.less_equal(p.dim(0), sizes), "a part has a negative size");
    return p.check_all(sizes, p.equal(p.total(ReduceKind::sum, sizes), p.dim(length)), "its parts miss the whole");
  }
  sizes = p.check_all(sizes, p.less(p.dim(0), sizes), "the size of its parts is less than 1");
  return p.binary(BinaryKind::min, sizes, p.sub(p.dim(length), p.emit(ops::Range{}, {p.dim(0), p.dim(length), sizes})));
}

Item split_packed(const Packed& p, Value* x, Value* sizes, int64_t axis, bool keep_axis) {
  const Dims& shape = x->shape();
  Value* lengths = part_lengths(p, shape[axis], sizes);
  Value* elements = x;
  if (axis > 0) {
    Value* rows = p.to_matrix(x, axis + 1);
    Value* places = p.packed_rows(lengths, p.dim(product({shape.begin(), shape.begin() + axis})), p.dim(shape[axis]));
    elements = p.emit(ops::ScatterND{}, {rows, p.with_trailing_axes(places, 1), rows});
  }
  Dims part = shape;
  if (!keep_axis) part.erase(part.begin() + axis);
  Item result{{x->dtype(), std::ssize(part), true}, {}, true};
  part.insert(part.begin(), rank_of(result));
  part.resize(kSequenceColumns, 1);
  Value* cut_column = p.equal(p.positions(p.dim(kSequenceColumns)), p.dim(keep_axis ? 1 + axis : -1));
  result.values = {p.flat(elements), p.select(cut_column, p.with_trailing_axes(lengths, 1), p.dims(part))};
  return result;
}

Value* join_packed(const Packed& p, const Item& sequence, int64_t axis, bool new_axis) {
  int64_t rank = rank_of(sequence);
  Value* table = p.check_all(sequence.values[1], p.less(p.dim(0), p.dim(length(sequence))), "its sequence is empty");
  Value* sizes = p.sizes(table, rank);
  axis = resolve_axis(axis, rank + new_axis);
  if (new_axis) {
    Value* ones = p.expand(p.dim(1), {table->shape()[0], 1});
    sizes = p.concat({p.slice(sizes, 1, 0, axis), ones, p.slice(sizes, 1, axis, rank)}, 1);
    ++rank;
  }
  Value* first = p.gather(sizes, p.dim(0));
  Value* on_axis = p.equal(p.positions(p.dim(rank)), p.dim(axis));
  sizes = p.check_all(sizes, p.binary(BinaryKind::bit_or, on_axis, p.equal(sizes, first)),
                      "the tensors of its sequence differ in shape");
  Value* lengths = p.gather(sizes, p.dim(axis), 1);
  Value* joined = p.total(ReduceKind::sum, lengths);
  Value* elements = sequence.values[0];
  if (axis > 0) {
    Value* outer = p.total(ReduceKind::product, p.slice(first, 0, 0, axis));
    Value* inner = p.total(ReduceKind::product, p.slice(first, 0, axis + 1, rank));
    Value* rows = p.reshape(elements, p.concat({p.vector(p.mul(outer, joined)), p.vector(inner)}));
    elements = p.gather(rows, p.packed_rows(lengths, outer, joined));
  }
  return p.reshape(elements, p.select(on_axis, joined, first));
}

}  // namespace

Dim length(const Item& sequence) {
  return sequence.packed ? sequence.values[1]->shape()[0] : Dim(std::ssize(sequence.values));
}

Value* at(const Emitter& emitter, const Item& sequence, Value* position) {
  if (const auto index = listed_place(sequence, position, 0)) return sequence.values[*index];
  const Packed p(emitter);
  const int64_t rank = rank_of(sequence);
  const Values parts = packed(p, sequence).values;
  Value* index = p.place(sequence, position, 0);
  Value* starts = p.offsets(parts[1]);
  Value* shape = p.reshape(p.sizes(p.gather(parts[1], p.vector(index)), rank), Dims{rank});
  // Where a list's tensors agree in a size, what follows may as well know it.
  for (int64_t axis = 0; axis < rank && !sequence.packed; ++axis) {
    const Dim& size = sequence.values.front()->shape()[axis];
    const auto agrees = [&](const Value* tensor) { return tensor->shape()[axis] == size; };
    if (std::ranges::all_of(sequence.values, agrees)) shape = p.spread(p.dims({size}), p.ints({axis}), shape);
  }
  return p.reshape(p.rows(parts[0], p.gather(starts, index), p.gather(starts, p.add(index, p.dim(1)))), shape);
}

Item insert(const Emitter& emitter, const Item& sequence, Value* tensor, Value* position) {
  const std::optional<int64_t> index = position ? listed_place(sequence, position, 1) : std::ssize(sequence.values);
  if (index && !sequence.packed && sequence.values.size() < kLongestEditedList) {
    Values tensors = sequence.values;
    tensors.insert(tensors.begin() + *index, tensor);
    return Item::list(tensors, tensor->dtype());
  }
  const Packed p(emitter);
  const Item single = packed(p, Item::list({tensor}, tensor->dtype()));
  const Item whole = sequence.packed ? sequence : packed(p, Item::list(sequence.values, tensor->dtype()));
  if (!position) {
    return {common_form(whole.form, single.form),
            {p.concat({whole.values[0], single.values[0]}), p.concat({whole.values[1], single.values[1]})},
            true};
  }
  Value* place = p.place(sequence, position, 1);
  return p.splice(whole, place, place, single);
}

Item erase(const Emitter& emitter, const Item& sequence, Value* position) {
  if (!position) position = emitter.dim(-1);
  if (const auto index = listed_place(sequence, position, 0); index && sequence.values.size() <= kLongestEditedList) {
    Values tensors = sequence.values;
    tensors.erase(tensors.begin() + *index);
    return Item::list(tensors, sequence.form.dtype);
  }
  require(sequence.form.rank != Form::kNoTensor, "its sequence is always empty");
  const Packed p(emitter);
  Value* place = p.place(sequence, position, 0);
  return p.splice(packed(p, sequence), place, p.add(place, p.dim(1)), packed(p, Item::list({}, sequence.form.dtype)));
}

Item split(const Emitter& emitter, Value* x, Value* sizes, int64_t axis, bool keep_axis) {
  if (sizes) {
    require(is_integer(sizes->dtype()) && sizes->rank() <= 1, "its sizes are {}; expected an integer or a list of them",
            to_string(sizes->type));
  }
  keep_axis |= sizes != nullptr;
  const std::optional<Dims> listed = listed_sizes(x->shape()[axis], sizes);
  if (!listed) return split_packed(Packed(emitter), x, sizes, axis, keep_axis);
  Values parts = split_into(emitter, x, axis, *listed);
  for (Value*& part : parts) part = keep_axis ? part : emitter.squeeze(part, emitter.ints({axis}));
  return Item::list(parts, x->dtype());
}

Value* join(const Emitter& emitter, const Item& sequence, int64_t axis, bool new_axis) {
  if (sequence.packed) return join_packed(Packed(emitter), sequence, axis, new_axis);
  require(!sequence.values.empty(), "its sequence is always empty");
  axis = resolve_axis(axis, sequence.values.front()->rank() + new_axis);
  Values parts = sequence.values;
  for (Value*& part : parts) part = new_axis ? emitter.unsqueeze(part, emitter.ints({axis})) : part;
  return emitter.concat(parts, axis);
}

}  // namespace offramp::onnx::sequence
