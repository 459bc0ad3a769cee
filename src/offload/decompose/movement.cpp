#include <algorithm>
#include <utility>

#include "base/elements.h"
#include "cpu/constants.h"
#include "offload/decompose/rules.h"
#include "ops/geometry.h"

namespace offramp::offload::terms {
namespace {

/// Changes each of `axes` in turn. Where x has many axes, `change(y, at, axis)` finds `axis` at `at` among three.
Term axis_by_axis(Term x, const Ints& axes, const std::function<Term(Term, int64_t, int64_t)>& change) {
  Ints shape = x.shape();
  const bool merge = x.rank() > kCommonRank;
  for (const int64_t axis : axes) {
    const Ints three{element_count(shape, 0, axis), shape[axis], element_count(shape, axis + 1, shape.size())};
    const int64_t at = merge ? 1 : axis;
    x = change(merge ? x.reshape(three) : x, at, axis);
    shape[axis] = x.size(at);
  }
  return x;
}

Ints axes_where(int64_t rank, const std::function<bool(int64_t)>& holds) {
  Ints axes = iota(rank);
  std::erase_if(axes, std::not_fn(holds));
  return axes;
}

/// A transpose without axes of size 1, and with those that stay neighbours as one.
struct Permutation {
  Ints shape;
  Ints order;
};

Permutation reduced(const Ints& shape, Ints order) {
  std::erase_if(order, [&](int64_t axis) { return shape[axis] == 1; });
  Ints firsts;
  Ints sizes;
  for (size_t i = 0; i < order.size(); ++i) {
    if (i > 0 && order[i] > order[i - 1] && element_count(shape, order[i - 1] + 1, order[i]) == 1) {
      sizes.back() *= shape[order[i]];
    } else {
      firsts.push_back(order[i]);
      sizes.push_back(shape[order[i]]);
    }
  }
  Ints back = iota(firsts.size());
  std::ranges::sort(back, {}, [&](int64_t i) { return firsts[i]; });
  return {permuted(sizes, back), inverse_permutation(back)};
}

/// The most inputs of a concat that these rules make.
constexpr int64_t kMostJoined = 16;

Term repeated(Term x, int64_t axis, int64_t times) {
  if (times <= kMostJoined) return concat(Terms(times, x), axis);
  constexpr int64_t kCopies = kMostJoined / 2;
  Terms parts(kCopies, repeated(x, axis, times / kCopies));
  parts.insert(parts.end(), times % kCopies, x);
  return concat(parts, axis);
}

/// What a resize does along one axis, as the CPU has it.
class ResizedAxes {
 public:
  ResizedAxes(const ops::Resize& op, const Refused& node) : op_(op), node_(node) {
    const int64_t rank = node.rank();
    scales_ = node[2] ? to_doubles(node[2]->constant) : std::vector<double>();
    const bool crops = node[3] && op.coordinates == ops::Resize::Coordinates::crop;
    region_ = crops ? to_doubles(node[3]->constant) : std::vector<double>();
    changed = axes_where(rank, [&](int64_t axis) {
      return node[0].size(axis) != node.shape[axis] || (node[2] && scales_[axis] != 1) ||
             (crops && (region_[axis] != 0 || region_[rank + axis] != 1));
    });
  }

  /// The sizes, scales and region that do the same to a tensor of `shape`, whose axis i is `axes[i]`, or -1 for a new
  /// one.
  std::vector<Tensor> parameters(Ints shape, const Ints& axes) const {
    const int64_t rank = std::ssize(axes);
    std::vector<double> scales(rank, 1);
    std::vector<double> region(rank, 0);
    region.resize(2 * rank, 1);
    for (int64_t i = 0; i < rank; ++i) {
      if (axes[i] < 0) continue;
      shape[i] = node_.shape[axes[i]];
      if (!scales_.empty()) scales[i] = scales_[axes[i]];
      if (!region_.empty()) region[i] = region_[axes[i]], region[rank + i] = region_[node_.rank() + axes[i]];
    }
    return {int_vector(shape), scales_.empty() ? Tensor() : tensor_from_doubles(DType::float32, {rank}, scales),
            region_.empty() ? Tensor() : tensor_from_doubles(DType::float32, {2 * rank}, region)};
  }

  /// Resizes the last axis of a matrix as `axis` is.
  Tensor resize_rows(const Tensor& rows, int64_t axis, double outside) const {
    ops::Resize op = op_;
    op.outside_value = outside;
    std::vector<Tensor> inputs = parameters(rows.shape(), {-1, axis});
    inputs.insert(inputs.begin(), rows);
    return cpu::evaluate(op, inputs);
  }

  Term by_gather(Term x, int64_t at, int64_t axis) const {
    const int64_t size = x.size(at);
    const Ints sources = to_ints(resize_rows(Tensor::from({1, size}, iota(size)), axis, static_cast<double>(size)));
    return x.pad(at, 0, std::ranges::count(sources, size) > 0 ? 1 : 0, op_.outside_value).gather(at, sources);
  }

  Term by_product(Term x, int64_t at, int64_t axis) const {
    const int64_t size = x.size(at);
    std::vector<float> identity(size * size);
    for (int64_t i = 0; i < size; ++i) identity[i * size + i] = 1;
    const Term y = x.times_matrix(at, resize_rows(Tensor::from({size, size}, identity), axis, 0));
    if (region_.empty() || op_.outside_value == 0) return y;
    const Tensor outside = resize_rows(Tensor::from({1, size}, std::vector<float>(size)), axis, op_.outside_value);
    return y + x.constant(outside.reshaped(with_size(Ints(x.rank(), 1), at, y.size(at))));
  }

  Ints changed;

 private:
  const ops::Resize& op_;
  const Refused& node_;
  std::vector<double> scales_;
  std::vector<double> region_;
};

/// With constant indices, any op that picks elements is a gather from the flattened tensor.
Term by_flat_gather(const Op& op, const Refused& node) {
  const Term x = node[0];
  if (!node[1]->constant || std::max(x.count(), element_count(node.shape)) > kLargestTable) return node.none();
  return x.reshape({x.count()})
      .gather(0, to_ints(cpu::evaluate(op, {Tensor::from(x.shape(), iota(x.count())), node[1]->constant})));
}

/// Whether constant indices all lie within `size`. Others are an error, but only if the node is ever run.
bool are_within(const Ints& indices, int64_t size) {
  return std::ranges::all_of(indices, [&](int64_t index) { return index >= -size && index < size; });
}

}  // namespace

Term shuffled(Term x, const Ints& shape, const Ints& order) {
  const Permutation whole = reduced(shape, order);
  const int64_t rank = std::ssize(whole.order);
  if (rank <= 1) return x;
  if (rank <= kCommonRank) return x.reshape(whole.shape).transpose(whole.order);
  // Brings forward the first axis that is not in its place.
  const int64_t place = whole.order[0] == 0 ? 1 : 0;
  const int64_t axis = whole.order[place];
  const Ints& sizes = whole.shape;
  const Term moved = shuffled(x,
                              {element_count(sizes, 0, place), element_count(sizes, place, axis), sizes[axis],
                               element_count(sizes, axis + 1, rank)},
                              {0, 2, 1, 3});
  Ints done = iota(rank);
  std::rotate(done.begin() + place, done.begin() + axis, done.begin() + axis + 1);
  return shuffled(moved, permuted(sizes, done), permuted(inverse_permutation(done), whole.order));
}

Term simplify(const ops::Resize& op, const Refused& node) {
  const Term x = node[0];
  const ResizedAxes resized(op, node);
  Ints axes = resized.changed;
  if (axes.empty()) return x;
  const bool is_image = x.rank() == 4 && axes.front() >= 1 && axes.back() <= 2;
  if (!is_image && axes.back() - axes.front() <= 1) {
    const bool both = axes.size() == 2;
    const Ints image{element_count(node.shape, 0, axes.front()), both ? x.size(axes.front()) : 1, x.size(axes.back()),
                     element_count(node.shape, axes.back() + 1, node.shape.size())};
    Terms parameters(3, node.none());
    std::ranges::transform(resized.parameters(image, {-1, both ? axes.front() : -1, axes.back(), -1}),
                           parameters.begin(),
                           [&](const Tensor& values) { return values ? x.constant(values) : node.none(); });
    return x.reshape(image).apply(op, parameters);
  }
  const bool nearest = op.mode == ops::Resize::Mode::nearest;
  for (const int64_t axis : axes) {
    if (std::max(x.size(axis), node.shape[axis]) > kLargestTable / (nearest ? 1 : x.size(axis))) return node.none();
  }
  // Those that shrink go first.
  std::ranges::sort(axes, {}, [&](int64_t axis) { return std::pair(node.shape[axis] >= x.size(axis), axis); });
  return axis_by_axis(x, axes, [&](Term y, int64_t at, int64_t axis) {
    return nearest ? resized.by_gather(y, at, axis) : resized.by_product(y, at, axis);
  });
}

Term simplify(const ops::Transpose& op, const Refused& node) {
  if (node.rank() <= kCommonRank && reduced(node[0].shape(), op.order).order.size() > 1) {
    return node.none();
  }
  return shuffled(node[0], node[0].shape(), op.order);
}

Term simplify(const ops::Concat& op, const Refused& node) {
  Terms parts = node.inputs;
  if (parts.size() == 1) return parts.front();
  if (node.rank() > kCommonRank) {
    for (Term& part : parts) part = part.around(op.axis);
    return concat(parts, 1);
  }
  if (std::ssize(parts) <= kMostJoined) return node.none();
  while (std::ssize(parts) > kMostJoined) {
    Terms fewer;
    for (auto part = parts.begin(); part != parts.end();) {
      const auto first = std::exchange(part, part + std::min<int64_t>(kMostJoined, parts.end() - part));
      fewer.push_back(concat({first, part}, op.axis));
    }
    parts = std::move(fewer);
  }
  return concat(parts, op.axis);
}

Term simplify(const ops::Slice&, const Refused& node) {
  const Term x = node[0];
  Ints starts = node.parameter(1);
  const Ints ends = node.parameter(2);
  const Ints steps = node.parameter(3);
  for (int64_t i = 0; i < x.rank(); ++i)
    starts[i] = ops::slice_range(x.size(i), starts[i], ends[i], steps[i]).start.value();
  const auto steps_oddly = [&](int64_t axis) { return steps[axis] != 1 && node.shape[axis] > 1; };
  const Ints axes = axes_where(x.rank(), [&](int64_t i) { return node.shape[i] != x.size(i) || steps_oddly(i); });
  const bool merge = x.rank() > kCommonRank;
  if (!merge && steps == Ints(x.rank(), 1)) return node.none();
  if (std::ranges::any_of(axes, [&](int64_t i) { return steps_oddly(i) && node.shape[i] > kLargestTable; })) {
    return node.none();
  }
  return axis_by_axis(x, axes, [&](Term y, int64_t at, int64_t axis) {
    if (merge || !steps_oddly(axis)) return y.slice(at, starts[axis], node.shape[axis], steps[axis]);
    Ints sources = iota(node.shape[axis]);
    for (int64_t& source : sources) source = starts[axis] + source * steps[axis];
    return y.gather(at, sources);
  });
}

Term simplify(const ops::Pad& op, const Refused& node) {
  const Term x = node[0];
  const int64_t rank = x.rank();
  Ints pads = node.parameter(2);
  if (std::ranges::any_of(pads, [](int64_t pad) { return pad < 0; })) {
    Ints cuts = pads;
    for (size_t i = 0; i < pads.size(); ++i) pads[i] -= cuts[i] = std::min<int64_t>(pads[i], 0);
    for (int64_t i = 0; i < rank; ++i) {
      if (x.size(i) + cuts[i] + cuts[rank + i] <= 0) return (node[1] ? node[1] : x.number(0)).expand(node.shape);
    }
    return pads == Ints(2 * rank) ? x.pad(cuts) : x.pad(cuts).apply(op, {node[1], x.ints(pads)});
  }
  const Ints axes = axes_where(rank, [&](int64_t axis) { return node.shape[axis] != x.size(axis); });
  const bool fills = op.mode == ops::Pad::Mode::constant;
  if (!fills && std::ranges::any_of(axes, [&](int64_t axis) { return node.shape[axis] > kLargestTable; })) {
    return node.none();
  }
  return axis_by_axis(x, axes, [&](Term y, int64_t at, int64_t axis) {
    const int64_t before = pads[axis];
    const int64_t after = pads[rank + axis];
    if (rank > kCommonRank) return y.apply(op, {node[1], x.ints({0, before, 0, 0, after, 0})});
    const Ints sources =
        fills ? Ints() : to_ints(cpu::evaluate(op, {int_vector(iota(y.size(at))), {}, int_vector({before, after})}));
    const auto margin = [&](int64_t start, int64_t count) {
      if (fills) return (node[1] ? node[1] : x.number(0)).expand(with_size(y.shape(), at, count));
      return y.gather(at, {sources.begin() + start, sources.begin() + start + count});
    };
    Terms parts{y};
    if (before > 0) parts.insert(parts.begin(), margin(0, before));
    if (after > 0) parts.push_back(margin(before + y.size(at), after));
    return concat(parts, at);
  });
}

Term simplify(const ops::Expand&, const Refused& node) {
  Ints shape = node[0].shape();
  shape.insert(shape.begin(), node.rank() - node[0].rank(), 1);
  const Ints axes = axes_where(node.rank(), [&](int64_t axis) { return node.shape[axis] != shape[axis]; });
  return axis_by_axis(node[0].reshape(shape), axes,
                      [&](Term y, int64_t at, int64_t axis) { return repeated(y, at, node.shape[axis]); });
}

Term simplify(const ops::Gather& op, const Refused& node) {
  const Term x = node[0];
  const Term indices = node[1];
  if (x.rank() > kCommonRank) return x.around(op.axis).apply(ops::Gather{1}, {indices.reshape({indices.count()})});
  const int64_t size = x.size(op.axis);
  Ints sources = indices->constant ? node.parameter(1) : Ints();
  if (!are_within(sources, size)) return node.none();
  for (int64_t& source : sources) source += source < 0 ? size : 0;
  // Each run of neighbours is a slice.
  Ints firsts = axes_where(std::ssize(sources), [&](int64_t i) { return i == 0 || sources[i] != sources[i - 1] + 1; });
  if (indices.rank() != 1 && firsts.size() != 1) return x.apply(op, {indices.reshape({indices.count()})});
  if (firsts.empty() || std::ssize(firsts) > kMostParts) return node.none();
  firsts.push_back(std::ssize(sources));
  Terms parts;
  parts.reserve(firsts.size());
  for (size_t i = 0; i + 1 < firsts.size(); ++i) {
    parts.push_back(x.slice(op.axis, sources[firsts[i]], firsts[i + 1] - firsts[i]));
  }
  return concat(parts, op.axis);
}

Term simplify(const ops::GatherElements& op, const Refused& node) {
  if (node[1]->constant && !are_within(node.parameter(1), node[0].size(op.axis))) return node.none();
  return by_flat_gather(op, node);
}

Term simplify(const ops::GatherND& op, const Refused& node) {
  const Ints indices = node[1]->constant ? node.parameter(1) : Ints();
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (!are_within({indices[i]}, node[0].size(op.batch_axes + i % node[1].size(-1)))) return node.none();
  }
  return by_flat_gather(op, node);
}

}  // namespace offramp::offload::terms
