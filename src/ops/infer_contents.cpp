#include <algorithm>
#include <charconv>

#include "ops/geometry.h"
#include "ops/inference.h"

namespace offramp::ops {
namespace {

using Contents = std::optional<Dims>;

/// The elements of `x`, unknown where they are not known. None if it is not a small tensor of integers.
Contents elements_of(const Operand& x) {
  if (x.contents || !can_have_contents(x.type)) return x.contents;
  return Dims(product(x.shape()).value(), Dim::unknown());
}

/// Like `elements_of`, for the simple broadcasts: from a lone element, or to as many elements as there are.
Contents stretched(const Operand& x, size_t count) {
  Contents elements = elements_of(x);
  if (elements && elements->size() == 1) return Dims(count, elements->front());
  return elements && elements->size() == count ? elements : std::nullopt;
}

template <class Function>
Contents combine(const Inputs& in, size_t count, Function function) {
  Contents a = stretched(in[0], count);
  const Contents b = stretched(in[1], count);
  if (!a || !b) return std::nullopt;
  std::ranges::transform(*a, *b, a->begin(), function);
  return a;
}

Contents follow(const auto&, const Inputs&, size_t) { return std::nullopt; }

Contents follow(const Shape& op, const Inputs& in, size_t) {
  const auto size_of = [&](const std::string& name) {
    size_t i = in.size();
    if (!name.empty()) std::from_chars(name.data() + 1, name.data() + name.size(), i);
    require(i < in.size() && name == "d" + std::to_string(i), "no input gives the size {}", name);
    return in[i].shape()[op.axes[i]];
  };
  Dims values;
  for (const Dim& value : op.values) values.push_back(value.substitute(size_of));
  return values;
}

Contents follow(const Reshape&, const Inputs& in, size_t count) { return stretched(in[0], count); }
Contents follow(const Expand&, const Inputs& in, size_t count) { return stretched(in[0], count); }

Contents follow(const Cast& op, const Inputs& in, size_t) {
  return op.to == DType::boolean ? std::nullopt : in[0].contents;
}

Contents follow(const Unary& op, const Inputs& in, size_t) {
  Contents values = in[0].contents;
  const bool logical_not = op.kind == Unary::Kind::bit_not && in[0].dtype() == DType::boolean;
  if (!values || (op.kind != Unary::Kind::neg && !logical_not)) return std::nullopt;
  for (Dim& value : *values) value = Dim(logical_not ? 1 : 0) - value;
  return values;
}

Contents follow(const Binary& op, const Inputs& in, size_t count) {
  return combine(in, count, [&](const Dim& a, const Dim& b) {
    switch (op.kind) {
      case Binary::Kind::add: return a + b;
      case Binary::Kind::sub: return a - b;
      case Binary::Kind::mul: return a * b;
      case Binary::Kind::min: return min(a, b);
      case Binary::Kind::max: return max(a, b);
      case Binary::Kind::mod: return a - floor_div(a, b) * b;
      case Binary::Kind::div:
        // Rounding towards zero is rounding down only for a quotient that is not negative.
        return a.is_non_negative() && b.is_non_negative() ? floor_div(a, b) : exact_div(a, b).value_or(Dim::unknown());
      default: return Dim::unknown();
    }
  });
}

Contents follow(const Compare& op, const Inputs& in, size_t count) {
  return combine(in, count, [&](const Dim& a, const Dim& b) -> Dim {
    const bool less = (b - a - 1).is_non_negative();
    const bool greater = (a - b - 1).is_non_negative();
    if (op.kind == Compare::Kind::equal) return a == b ? 1 : less || greater ? 0 : Dim::unknown();
    if (op.kind == Compare::Kind::less) return less ? 1 : (a - b).is_non_negative() ? 0 : Dim::unknown();
    return greater ? 0 : (b - a).is_non_negative() ? 1 : Dim::unknown();
  });
}

Contents follow(const Select&, const Inputs& in, size_t count) {
  Contents values = stretched(in[0], count);
  const Contents a = stretched(in[1], count);
  const Contents b = stretched(in[2], count);
  if (!values || !a || !b) return std::nullopt;
  for (size_t i = 0; i < count; ++i) {
    Dim& value = (*values)[i];
    value = value == 1 ? (*a)[i] : value == 0 ? (*b)[i] : Dim::unknown();
  }
  return values;
}

Contents follow(const Reduce& op, const Inputs& in, size_t count) {
  if (op.kind != Reduce::Kind::product || count != 1 || !in[0].contents) return std::nullopt;
  return Dims{product(*in[0].contents)};
}

Contents follow(const Concat& op, const Inputs& in, size_t count) {
  const Dim runs = product({in[0].shape().begin(), in[0].shape().begin() + op.axis});
  if (count == 0 || !runs.is_static()) return std::nullopt;
  Dims values;
  for (int64_t run = 0; run < runs.value(); ++run) {
    for (size_t i = 0; i < in.size(); ++i) {
      const Contents part = elements_of(in[i]);
      if (!part) return std::nullopt;
      const int64_t length = std::ssize(*part) / runs.value();
      values.insert(values.end(), part->begin() + run * length, part->begin() + (run + 1) * length);
    }
  }
  return values;
}

Contents follow(const Gather&, const Inputs& in, size_t) {
  const std::optional<Ints> indices = in[1].ints();
  if (in[0].rank() != 1 || !in[0].contents || !indices) return std::nullopt;
  const auto size = static_cast<int64_t>(in[0].contents->size());
  Dims values;
  for (const int64_t index : *indices) {
    require(index >= -size && index < size, "index {} is out of range for a size of {}", index, size);
    values.push_back((*in[0].contents)[index < 0 ? index + size : index]);
  }
  return values;
}

/// The elements of a tensor of this shape that starts at `first` in `elements`, and has these strides there.
Dims strided(const Dims& elements, int64_t first, const Ints& shape, const Ints& strides) {
  Dims values;
  for (int64_t i = 0; i < element_count(shape); ++i) {
    int64_t position = first;
    int64_t rest = i;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) position += rest % shape[axis] * strides[axis];
    values.push_back(elements[position]);
  }
  return values;
}

Contents follow(const Slice&, const Inputs& in, size_t) {
  if (!in[0].contents) return std::nullopt;
  const Dims starts = in.vector(1);
  const Dims ends = in.vector(2);
  const Dims steps = in.vector(3);
  Ints shape = *to_static(in[0].shape());
  Ints strides = dense_strides(shape);
  int64_t first = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const SliceRange range = slice_range(shape[axis], starts[axis], ends[axis], steps[axis]);
    if (!range.start.is_static()) return std::nullopt;
    first += range.start.value() * strides[axis];
    shape[axis] = range.count.value();
    strides[axis] *= shape[axis] > 1 ? steps[axis].value() : 0;
  }
  return strided(*in[0].contents, first, shape, strides);
}

Contents follow(const Transpose& op, const Inputs& in, size_t) {
  if (!in[0].contents) return std::nullopt;
  const Ints shape = *to_static(in[0].shape());
  return strided(*in[0].contents, 0, permuted(shape, op.order), permuted(dense_strides(shape), op.order));
}

}  // namespace

std::optional<Dims> infer_contents(const Op& op, const Inputs& in, const Type& output) {
  const auto count = static_cast<size_t>(product(output.shape).value());
  Contents values = std::visit([&](const auto& concrete) { return follow(concrete, in, count); }, op);
  if (!values || (count > 0 && std::ranges::all_of(*values, &Dim::is_unknown))) return std::nullopt;
  for (Dim& value : *values) {
    if (output.dtype == DType::int32 && value.is_static()) value = static_cast<int32_t>(value.value());
  }
  return values;
}

}  // namespace offramp::ops
