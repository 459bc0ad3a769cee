#include <cmath>

#include "nnapi/emitters.h"

// NNAPI takes four axes at most. With more, these ops are done to one axis at a time, seen as the middle one of three.

namespace offramp::delegate::nnapi {
namespace {

/// `change` gets x as [before, axis, after], and returns it with another size in the middle.
template <class Change>
Tensor on_axis(const Tensor& x, int64_t axis, const Change& change) {
  const Tensor result = change(viewed(x, around(x.shape, axis)));
  Ints shape = x.shape;
  shape[axis] = result.shape[1];
  return viewed(result, shape);
}

Ints reordered_shape(const Ints& shape, const Ints& order) {
  Ints result(order.size());
  std::ranges::transform(order, result.begin(), [&](int64_t axis) { return shape[axis]; });
  return result;
}

/// Brings each run of axes that stay together forward to its place, by one TRANSPOSE of four axes.
Tensor permuted_in_steps(Network& network, Tensor x, const Ints& order) {
  const Ints shape = x.shape;
  const int64_t rank = x.rank();
  Ints current(rank);
  std::iota(current.begin(), current.end(), 0);
  for (int64_t place = 0; place < rank; ++place) {
    const auto run = std::ranges::find(current, order[place]);
    const auto run_end = std::mismatch(run, current.end(), order.begin() + place).first;
    const int64_t begin = run - current.begin();
    const int64_t end = run_end - current.begin();
    const Ints sizes = reordered_shape(shape, current);
    const Ints parts{count_of(sizes, 0, place), count_of(sizes, place, begin), count_of(sizes, begin, end),
                     count_of(sizes, end, rank)};
    x = permuted(network, viewed(x, parts), {0, 2, 1, 3});
    std::rotate(current.begin() + place, run, run_end);
  }
  return viewed(x, reordered_shape(shape, order));
}

/// NNAPI's table of pads, and what they make of x.
std::pair<Tensor, Tensor> pad_table(const Tensor& x, const Ints& pads) {
  Ints table(pads.size());
  Ints shape = x.shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    table[2 * axis] = pads[axis];
    table[2 * axis + 1] = pads[x.rank() + axis];
    shape[axis] += pads[axis] + pads[x.rank() + axis];
  }
  return {viewed(Argument(table).tensor, {x.rank(), 2}), x.like(shape)};
}

/// Which element of an axis of `size` stands at `index`, which may be outside it.
int64_t padded_index(const std::string& mode, int64_t index, int64_t size) {
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  require(mode == "wrap" || mode == "reflect", "NNAPI lacks this kind of padding");
  const int64_t period = mode == "wrap" ? size : 2 * size - 2;
  const int64_t phase = (index % period + period) % period;
  return phase < size ? phase : period - phase;
}

Tensor emit_pad(Network& network, const Node& node) {
  Tensor x = node.input();
  const Ints& pads = node.integers("pads");
  const std::string& mode = node.text("mode");
  if (mode == "constant") {
    const double value = node.real("value");
    return padded(network, x, pads, x.is_quantised() ? (value - x.zero_points[0]) * x.scales[0] : value);
  }

  bool mirrors = mode == "reflect" && network.level() >= kLevel7 && x.rank() <= kMostAxes;
  for (size_t i = 0; i < pads.size(); ++i) mirrors = mirrors && pads[i] < x.shape[i % x.rank()];
  if (mirrors) {
    constexpr int reflect = 0;
    const auto [table, output] = pad_table(x, pads);
    return network.add(MIRROR_PAD, {x, table, reflect}, output);
  }
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Ints indices(node.output().shape[axis]);
    if (std::ssize(indices) == x.shape[axis]) continue;
    for (int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = padded_index(mode, i - pads[axis], x.shape[axis]);
    x = gathered(network, x, axis, Argument(indices).tensor);
  }
  return x;
}

Tensor emit_reshape(Network&, const Node& node) { return node.input(); }

Tensor emit_transpose(Network& network, const Node& node) {
  return permuted(network, node.input(), node.integers("order"));
}

Tensor emit_expand(Network& network, const Node& node) { return expanded(network, node.input(), node.output().shape); }

Tensor emit_slice(Network& network, const Node& node) {
  return sliced(network, node.input(), node.integers("starts"), node.integers("steps"), node.output().shape);
}

Tensor emit_gather(Network& network, const Node& node) {
  return gathered(network, node.input(0), node.integer("axis"), node.input(1));
}

Tensor emit_concat(Network& network, const Node& node) {
  std::vector<Tensor> parts = node.inputs;
  for (Tensor& part : parts) part = rescaled(network, part, node.output());
  return joined(network, parts, node.integer("axis"));
}

}  // namespace

Tensor permuted(Network& network, const Tensor& x, const Ints& order) {
  if (x.data) return network.reordered(x, order);
  const Ints shape = reordered_shape(x.shape, order);
  Ints moved = order;
  std::erase_if(moved, [&](int64_t axis) { return x.shape[axis] == 1; });
  if (std::ranges::is_sorted(moved)) return viewed(x, shape);
  if (x.rank() > kMostAxes) return permuted_in_steps(network, x, order);
  return network.add(TRANSPOSE, {x, order}, x.like(shape));
}

Tensor expanded(Network& network, const Tensor& x, const Ints& shape) {
  const Tensor output = x.like(shape);
  if (x.size() == output.size()) return viewed(x, shape);
  std::vector<Ints> shapes{with_rank(x.shape, output.rank()), shape};
  if (output.rank() > kMostAxes) shapes = merged(shapes);
  Ints repeats(shapes[0].size());
  std::ranges::transform(shapes[1], shapes[0], repeats.begin(), std::divides());

  if (x.dtype == DType::boolean) {
    // Bools can be neither tiled nor reshaped, but they broadcast.
    const Tensor source = output.rank() > kMostAxes ? viewed(x, shapes[0]) : x;
    return viewed(network.add(LOGICAL_OR, {source, filled(x.like(repeats), 0)}, x.like(shapes[1])), shape);
  }
  if (std::ssize(repeats) <= kMostAxes) {
    return viewed(network.add(TILE, {viewed(x, shapes[0]), repeats}, x.like(shapes[1])), shape);
  }
  Tensor result = viewed(x, shapes[0]);
  for (int64_t axis = 0; axis < result.rank(); ++axis) {
    result = on_axis(result, axis, [&](const Tensor& middle) {
      return expanded(network, middle, {middle.shape[0], shapes[1][axis], middle.shape[2]});
    });
  }
  return viewed(result, shape);
}

Tensor padded(Network& network, const Tensor& x, const Ints& pads, double value) {
  if (std::ranges::count(pads, 0) == std::ssize(pads)) return x;
  if (x.rank() > kMostAxes) {
    Tensor result = x;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      result = on_axis(result, axis, [&](const Tensor& middle) {
        return padded(network, middle, {0, pads[axis], 0, 0, pads[x.rank() + axis], 0}, value);
      });
    }
    return result;
  }

  if (network.level() < 29 && x.rank() < kMostAxes) {
    // The first PAD takes exactly four axes.
    Ints all(2 * kMostAxes);
    std::copy_backward(pads.begin(), pads.begin() + x.rank(), all.begin() + kMostAxes);
    std::copy_backward(pads.begin() + x.rank(), pads.end(), all.end());
    const Tensor result = padded(network, viewed(x, with_rank(x.shape, kMostAxes)), all, value);
    return viewed(result, {result.shape.end() - x.rank(), result.shape.end()});
  }

  const auto [table, output] = pad_table(x, pads);
  // Before level 29 it is not said what PAD fills quantised tensors with.
  if (value == 0 && (is_float(x) || network.level() >= 29)) return network.add(PAD, {x, table}, output);
  if (is_float(x)) return network.add(PAD_V2, {x, table, Argument::real(x, value)}, output);
  const int64_t stored = std::llround(x.is_quantised() ? value / x.scales[0] + x.zero_points[0] : value);
  return network.add(PAD_V2, {x, table, stored}, output);
}

Tensor sliced(Network& network, const Tensor& x, const Ints& starts, const Ints& steps, const Ints& counts) {
  Ints strides = steps;
  for (int64_t axis = 0; axis < x.rank(); ++axis) strides[axis] = counts[axis] == 1 ? 1 : steps[axis];
  const int64_t irregular = x.rank() - std::ranges::count(strides, 1);
  if (counts == x.shape && irregular == 0) return x;
  if (x.rank() > kMostAxes) {
    Tensor result = x;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      result = on_axis(result, axis, [&](const Tensor& middle) {
        return sliced(network, middle, {0, starts[axis], 0}, {1, strides[axis], 1},
                      {middle.shape[0], counts[axis], middle.shape[2]});
      });
    }
    return result;
  }

  const Tensor output = x.like(counts);
  if (irregular == 0 && network.level() >= 29) return network.add(SLICE, {x, starts, counts}, output);
  if (irregular == 1 && counts == x.shape && network.level() >= kLevel7) {
    return network.add(REVERSE, {x, Ints{std::ranges::find(strides, -1) - strides.begin()}}, output);
  }
  Ints ends(x.rank());
  int64_t open_ends = 0;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    ends[axis] = starts[axis] + (counts[axis] - 1) * strides[axis] + (strides[axis] > 0 ? 1 : -1);
    // An end of -1 would count from the back.
    if (ends[axis] < 0) open_ends |= 1 << axis;
  }
  return network.add(STRIDED_SLICE, {x, starts, ends, strides, 0, open_ends, 0}, output);
}

Tensor gathered(Network& network, const Tensor& x, int64_t axis, const Tensor& indices) {
  require(indices.dtype == DType::int32, "GATHER takes only int32 indices");
  Ints shape = x.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  if (std::ssize(shape) <= kMostAxes) return network.add(GATHER, {x, axis, indices}, x.like(shape));
  const Tensor rows = indices.rank() > 2 ? viewed(indices, {indices.size()}) : indices;
  return viewed(gathered(network, viewed(x, around(x.shape, axis)), 1, rows), shape);
}

Tensor joined(Network& network, const std::vector<Tensor>& parts, int64_t axis) {
  if (parts.size() == 1) return parts[0];
  const bool as_three = parts[0].rank() > kMostAxes;
  Ints shape = parts[0].shape;
  shape[axis] = 0;
  std::vector<Argument> arguments;
  arguments.reserve(parts.size() + 1);
  for (const Tensor& part : parts) {
    shape[axis] += part.shape[axis];
    arguments.emplace_back(as_three ? viewed(part, around(part.shape, axis)) : part);
  }
  arguments.emplace_back(as_three ? int64_t{1} : axis);
  const Tensor output = parts[0].like(as_three ? around(shape, axis) : shape);
  return viewed(network.add(CONCATENATION, std::move(arguments), output), shape);
}

Emitters movement_emitters() {
  return {{"reshape", emit_reshape}, {"transpose", emit_transpose}, {"expand", emit_expand}, {"slice", emit_slice},
          {"gather", emit_gather},   {"concat", emit_concat},       {"pad", emit_pad}};
}

}  // namespace offramp::delegate::nnapi
