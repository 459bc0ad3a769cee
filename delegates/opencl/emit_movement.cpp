#include "common/constants.h"
#include "opencl/map.h"

namespace offramp::delegate::opencl {
namespace {

/// Fills the node's result from its input, which is read at these strides.
void copy_from(Builder& builder, const Node& node, Ints strides, int64_t offset = 0) {
  const Tensor& y = node.output();
  add_copy(builder, y, y.shape, {builder.slot(y), dense_strides(y.shape)},
           {builder.slot(node.input()), std::move(strides), offset});
}

/// Puts all of `x` into `y`, from that offset on.
void copy_into(Builder& builder, const Tensor& y, int64_t offset, const Tensor& x) {
  add_copy(builder, y, x.shape, {builder.slot(y), dense_strides(y.shape), offset},
           {builder.slot(x), dense_strides(x.shape)});
}

void reshape(Builder& builder, const Fused& fused) { builder.alias(fused.output, fused.node->input()); }

void expand(Builder& builder, const Fused& fused) {
  copy_from(builder, *fused.node, broadcast_strides(fused.node->input().shape, fused.output.rank()));
}

void transpose(Builder& builder, const Fused& fused) {
  const Ints own = dense_strides(fused.node->input().shape);
  Ints strides = fused.node->integers("order");
  for (int64_t& axis : strides) axis = own[axis];
  copy_from(builder, *fused.node, strides);
}

void slice(Builder& builder, const Fused& fused) {
  const Node& node = *fused.node;
  Ints strides = dense_strides(node.input().shape);
  const int64_t offset =
      std::inner_product(strides.begin(), strides.end(), node.integers("starts").begin(), int64_t{0});
  std::ranges::transform(strides, node.integers("steps"), strides.begin(), std::multiplies());
  copy_from(builder, node, strides, offset);
}

void concat(Builder& builder, const Fused& fused) {
  const int64_t axis = fused.node->integer("axis");
  int64_t offset = 0;
  for (const Tensor& part : fused.node->inputs) {
    copy_into(builder, fused.output, offset, part);
    offset += count_of(part.shape, axis, part.rank());
  }
}

void pad(Builder& builder, const Fused& fused) {
  const Node& node = *fused.node;
  const Tensor& y = fused.output;
  require(node.text("mode") == "constant", "it pads only with a constant");
  const Tensor value = filled({-1, y.dtype, {1}}, node.real("value"));
  add_copy(builder, y, {y.size()}, {builder.slot(y), {1}}, {builder.slot(value), {0}});
  const Ints strides = dense_strides(y.shape);
  copy_into(builder, y, std::inner_product(strides.begin(), strides.end(), node.integers("pads").begin(), int64_t{0}),
            node.input());
}

void gather(Builder& builder, const Fused& fused) {
  const Node& node = *fused.node;
  const Tensor &x = node.input(0), &indices = node.input(1), &y = fused.output;
  const int64_t axis = node.integer("axis");
  const bool is_each = node.op == "gather_elements";
  for (int64_t other = 0; is_each && other < x.rank(); ++other) {
    require(other == axis || x.shape[other] == y.shape[other], "it gathers elements only along whole axes");
  }
  const int64_t inner = count_of(x.shape, axis + 1, x.rank());
  const int64_t items = is_each ? y.size() : y.size() / inner * parts_of(inner, 4);
  builder.add({{"gather", std::string(" -DT=") + raw_type(x)},
               "gather",
               {items, 1, 1},
               {ints(items), ints(x.shape[axis]), ints(is_each ? y.shape[axis] : indices.size()), ints(inner),
                ints(is_each), builder.slot(y), builder.slot(x), builder.slot(indices)}});
}

}  // namespace

Emitters movement_emitters() {
  return {{"reshape", reshape}, {"expand", expand}, {"transpose", transpose}, {"slice", slice},
          {"concat", concat},   {"pad", pad},       {"gather", gather},       {"gather_elements", gather}};
}

}  // namespace offramp::delegate::opencl
