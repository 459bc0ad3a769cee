#include "offload/decompose/term.h"

#include <algorithm>

#include "base/elements.h"
#include "graph/build.h"

namespace offramp::offload::terms {

Term Term::number(double value) const { return {*graph_, build::scalar(*graph_, dtype(), value)}; }

Term Term::ints(const Ints& values) const { return constant(int_vector(values)); }

Term Term::apply(const Op& op, const Terms& others) const {
  Values inputs(others.size() + 1, value_);
  std::ranges::transform(others, inputs.begin() + 1, &Term::value);
  return {*graph_, graph_->add(op, std::move(inputs))};
}

Term Term::apply(ops::Unary::Kind kind, double alpha, double beta) const {
  return apply(ops::Unary{kind, alpha, beta});
}

Term Term::cast(DType to) const { return {*graph_, build::cast(*graph_, value_, to)}; }

Term Term::reshape(const Ints& shape) const { return {*graph_, build::reshape(*graph_, value_, to_dims(shape))}; }

Term Term::around(int64_t axis) const {
  const Ints sizes = shape();
  return reshape({element_count(sizes, 0, axis), sizes[axis], element_count(sizes, axis + 1, sizes.size())});
}

Term Term::transpose(const Ints& order) const {
  Ints moved = order;
  std::erase_if(moved, [&](int64_t axis) { return size(axis) == 1; });
  return std::ranges::is_sorted(moved) ? reshape(permuted(shape(), order)) : apply(ops::Transpose{order});
}

Term Term::expand(const Ints& shape) const {
  return element_count(shape) == count() ? reshape(shape) : apply(ops::Expand{}, {ints(shape)});
}

Term Term::slice(const Ints& starts, const Ints& counts, const Ints& steps) const {
  Ints ends(rank());
  Ints strides = steps;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (counts[axis] == 1) strides[axis] = 1;
    const int64_t end = starts[axis] + (counts[axis] - 1) * strides[axis] + (strides[axis] > 0 ? 1 : -1);
    ends[axis] = end < 0 ? -size(axis) - 1 : end;
  }
  if (counts == shape() && strides == Ints(rank(), 1)) return *this;
  return apply(ops::Slice{}, {ints(starts), ints(ends), ints(strides)});
}

Term Term::slice(int64_t axis, int64_t start, int64_t count, int64_t step) const {
  return slice(with_size(Ints(rank()), axis, start), with_size(shape(), axis, count),
               with_size(Ints(rank(), 1), axis, step));
}

Term Term::gather(int64_t axis, const Ints& indices) const {
  if (indices.size() == 1) return slice(axis, indices.front(), 1);
  if (std::ssize(indices) == size(axis) && indices == iota(size(axis))) return *this;
  return apply(ops::Gather{axis}, {constant(tensor_from_ints(DType::int32, {std::ssize(indices)}, indices))});
}

Term Term::pad(const Ints& pads, double value) const {
  Ints starts(rank());
  Ints counts = shape();
  Ints added = pads;
  for (int64_t& amount : added) amount = std::max<int64_t>(amount, 0);
  for (int64_t axis = 0; axis < rank(); ++axis) {
    starts[axis] = added[axis] - pads[axis];
    counts[axis] -= starts[axis] + added[rank() + axis] - pads[rank() + axis];
  }
  if (std::ranges::any_of(counts, [](int64_t kept) { return kept <= 0; })) {
    for (int64_t axis = 0; axis < rank(); ++axis) counts[axis] += added[axis] + added[rank() + axis];
    return number(value).expand(counts);
  }
  const Term kept = slice(starts, counts, Ints(rank(), 1));
  return added == Ints(added.size()) ? kept : kept.apply(ops::Pad{}, {number(value), ints(added)});
}

Term Term::pad(int64_t axis, int64_t before, int64_t after, double value) const {
  return pad(with_size(with_size(Ints(2 * rank()), axis, before), rank() + axis, after), value);
}

Term Term::reduce(ops::Reduce::Kind kind, const Ints& axes) const {
  Ints longer = axes;
  std::erase_if(longer, [&](int64_t axis) { return size(axis) == 1; });
  return longer.empty() ? *this : apply(ops::Reduce{kind}, {ints(longer)});
}

Term Term::times_matrix(int64_t axis, const Tensor& matrix) const {
  const Ints sizes = shape();
  const int64_t outer = element_count(sizes, 0, axis);
  const int64_t inner = element_count(sizes, axis + 1, sizes.size());
  const int64_t columns = matrix.shape().back();
  const Term rows = (inner == 1 ? *this : around(axis).transpose({0, 2, 1})).reshape({outer * inner, size(axis)});
  const Term y = rows.apply(ops::MatMul{}, {constant(matrix)});
  return (inner == 1 ? y : y.reshape({outer, inner, columns}).transpose({0, 2, 1}))
      .reshape(with_size(sizes, axis, columns));
}

Term Argument::beside(const Argument& other) const {
  if (const auto* term = std::get_if<Term>(&given_)) return *term;
  return std::get<Term>(other.given_).number(std::get<double>(given_));
}

Term combine(const Op& op, const Argument& a, const Argument& b) { return a.beside(b).apply(op, {b.beside(a)}); }

Term operator+(const Argument& a, const Argument& b) { return combine(ops::Binary{ops::Binary::Kind::add}, a, b); }
Term operator-(const Argument& a, const Argument& b) { return combine(ops::Binary{ops::Binary::Kind::sub}, a, b); }
Term operator*(const Argument& a, const Argument& b) { return combine(ops::Binary{ops::Binary::Kind::mul}, a, b); }
Term operator/(const Argument& a, const Argument& b) { return combine(ops::Binary{ops::Binary::Kind::div}, a, b); }
Term operator-(Term x) { return x * -1; }
Term lesser(const Argument& a, const Argument& b) { return combine(ops::Binary{ops::Binary::Kind::min}, a, b); }
Term greater(const Argument& a, const Argument& b) { return combine(ops::Binary{ops::Binary::Kind::max}, a, b); }
Term is_less(const Argument& a, const Argument& b) { return combine(ops::Compare{ops::Compare::Kind::less}, a, b); }
Term is_equal(const Argument& a, const Argument& b) { return combine(ops::Compare{ops::Compare::Kind::equal}, a, b); }

Term select(Term condition, const Argument& a, const Argument& b) {
  return condition.apply(ops::Select{}, {a.beside(b), b.beside(a)});
}

Term concat(const Terms& parts, int64_t axis) {
  return parts.size() == 1 ? parts.front() : parts.front().apply(ops::Concat{axis}, {parts.begin() + 1, parts.end()});
}

Term scaled(Term x, Term scale) { return scale ? x * scale : x; }
Term biased(Term x, Term bias) { return bias ? x + bias : x; }

Tensor int_vector(const Ints& values) { return Tensor::from({std::ssize(values)}, values); }

Ints with_size(Ints shape, int64_t axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

}  // namespace offramp::offload::terms
