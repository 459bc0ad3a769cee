#include "passes/view.h"

#include <algorithm>

#include "graph/build.h"

namespace offramp::passes {
namespace {

constexpr size_t kLongestChain = 8;

bool is_unit(const Dim& size) { return size == 1; }

}  // namespace

bool is_view(const Node& node) { return node.as<ops::Reshape>() || node.as<ops::Transpose>(); }

std::vector<const Node*> view_chain(const Value* value) {
  std::vector<const Node*> chain;
  while (value->producer && is_view(*value->producer) && chain.size() < kLongestChain) {
    chain.insert(chain.begin(), value->producer);
    value = value->producer->input(0);
  }
  return chain;
}

View::View(const Dims& shape) : source_(shape), shape_(shape), factors_(shape) {
  std::erase_if(factors_, is_unit);
  order_ = iota(factors_.size());
}

std::optional<View> View::of(const Dims& shape, std::span<const Node* const> chain) {
  View view(shape);
  for (const Node* node : chain) {
    if (!view.follow(*node)) return std::nullopt;
  }
  return view;
}

bool View::moves_data() const { return !std::ranges::is_sorted(order_); }

void View::split(size_t at, const Dim& outer, const Dim& inner) {
  const int64_t factor = order_[at];
  factors_[factor] = inner;
  factors_.insert(factors_.begin() + factor, outer);
  for (int64_t& other : order_) other += other > factor ? 1 : 0;
  order_.insert(order_.begin() + at + 1, factor + 1);
}

void View::join(size_t at) {
  const int64_t factor = order_[at];
  factors_[factor] = factors_[factor] * factors_[factor + 1];
  factors_.erase(factors_.begin() + factor + 1);
  order_.erase(order_.begin() + at + 1);
  for (int64_t& other : order_) other -= other > factor ? 1 : 0;
}

std::optional<Ints> View::align() {
  if (std::ranges::count(shape_, 0) > 0) return std::nullopt;
  Ints starts{0};
  size_t at = 0;
  for (Dim rest : shape_) {
    while (rest != 1) {
      if (at == order_.size()) return std::nullopt;
      const Dim factor = factors_[order_[at]];
      if (const auto quotient = factor == rest ? Dim(1) : exact_div(rest, factor)) {
        rest = *quotient;
        ++at;
      } else if (const auto inner = exact_div(factor, rest)) {
        split(at, rest, *inner);
      } else if (is_joined_to_next(at)) {
        join(at);
      } else {
        return std::nullopt;
      }
    }
    starts.push_back(static_cast<int64_t>(at));
  }
  return at == order_.size() ? std::optional(starts) : std::nullopt;
}

bool View::transpose(const Ints& order) {
  Ints moved = order;
  std::erase_if(moved, [&](int64_t axis) { return shape_[axis] == 1; });
  if (!std::ranges::is_sorted(moved)) {
    const std::optional<Ints> starts = align();
    if (!starts) return false;
    Ints reordered;
    for (const int64_t axis : moved) {
      reordered.insert(reordered.end(), order_.begin() + (*starts)[axis], order_.begin() + (*starts)[axis + 1]);
    }
    order_ = std::move(reordered);
  }
  shape_ = permuted(shape_, order);
  return true;
}

bool View::follow(const Node& node) {
  if (const auto* op = node.as<ops::Transpose>()) return transpose(op->order);
  reshape(node.output()->shape());
  return true;
}

View View::inverse() const {
  View view(shape_);
  view.shape_ = source_;
  view.factors_ = permuted(factors_, order_);
  view.order_ = inverse_permutation(order_);
  return view;
}

std::optional<Ints> View::source_order() const {
  View view = *this;
  const std::optional<Ints> starts = view.align();
  if (!starts) return std::nullopt;
  Ints units;
  Ints others;
  for (int64_t axis = 0; axis < shape_.size(); ++axis) {
    (shape_[axis] == 1 ? units : others).push_back(axis);
    for (int64_t at = (*starts)[axis]; at + 1 < (*starts)[axis + 1]; ++at) {
      if (!view.is_joined_to_next(at)) return std::nullopt;
    }
  }
  std::ranges::sort(others, {}, [&](int64_t axis) { return view.order_[(*starts)[axis]]; });
  // Axes of size 1 can go anywhere. Where the source has them, no reshape is needed.
  const bool alike = source_.size() == shape_.size() && std::ranges::count_if(source_, is_unit) == units.size();
  Ints order;
  auto unit = units.begin();
  auto other = others.begin();
  for (const Dim& size : alike ? source_ : shape_) order.push_back(size == 1 ? *unit++ : *other++);
  return order;
}

std::vector<View::Run> View::runs(int64_t axis) const {
  View view = *this;
  const std::optional<Ints> starts = view.align();
  if (!starts) return {};
  std::vector<Run> runs;
  for (int64_t at = (*starts)[axis]; at < (*starts)[axis + 1]; ++at) {
    const int64_t place = view.order_[at];
    while (at + 1 < (*starts)[axis + 1] && view.is_joined_to_next(at)) ++at;
    const auto first = view.factors_.begin() + place;
    const auto last = view.factors_.begin() + view.order_[at] + 1;
    runs.push_back(
        {product({view.factors_.begin(), first}), product({first, last}), product({last, view.factors_.end()}), place});
  }
  return runs;
}

View View::narrowed(int64_t axis, const Dim& size, const Dims& source_shape) const {
  View view = *this;
  const Ints starts = *view.align();
  const int64_t at = starts[axis];
  for (int64_t end = starts[axis + 1]; at + 1 < end; --end) view.join(at);
  const int64_t factor = view.order_[at];
  view.factors_[factor] = size;
  if (size == 1) {
    view.factors_.erase(view.factors_.begin() + factor);
    view.order_.erase(view.order_.begin() + at);
    for (int64_t& other : view.order_) other -= other > factor ? 1 : 0;
  }
  view.shape_[axis] = size;
  view.source_ = source_shape;
  return view;
}

View::Recipe View::recipe() const {
  Recipe recipe{shape_, iota(shape_.size()), 0};
  if (moves_data()) {
    if (const std::optional<Ints> order = source_order()) {
      recipe = {permuted(shape_, *order), inverse_permutation(*order), 1};
    } else {
      View view = *this;
      for (size_t at = view.order_.size(); at-- > 0;) {
        if (view.is_joined_to_next(at)) view.join(at);
      }
      recipe = {view.factors_, view.order_, 2};
    }
  }
  recipe.nodes += recipe.before == source_ ? 0 : 1;
  return recipe;
}

Value* View::apply(Graph& graph, Value* source) const {
  const Recipe steps = recipe();
  const bool reshapes_first = steps.before != source->shape();
  const bool reshapes_last = permuted(steps.before, steps.order) != shape_;
  if (reshapes_first && (steps.before.size() > kMostRank || !graph.can_express(steps.before))) return nullptr;
  if (reshapes_last && !graph.can_express(shape_)) return nullptr;
  return build::reshape(graph, build::transpose(graph, build::reshape(graph, source, steps.before), steps.order),
                        shape_);
}

}  // namespace offramp::passes
