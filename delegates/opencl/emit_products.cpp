#include <fmt/core.h>

#include <utility>

#include "opencl/map.h"

namespace offramp::delegate::opencl {
namespace {

constexpr int64_t kPanel = 16;

using Pair = std::array<int64_t, 2>;

/// As kernels/product.cl has it.
struct Product {
  int64_t images = 1;
  Pair source{1, 1};
  Pair result{1, 1};
  /// The channels of a plane, and those of a whole pixel.
  int64_t depth = 1;
  int64_t columns = 1;
  int64_t source_pitch = 1;
  int64_t result_pitch = 1;
  Pair taps{1, 1};
  Pair dilations{1, 1};
  Pair strides{1, 1};
  Pair up{1, 1};
  Pair origin{0, 0};
  int64_t planes = 1;
  /// From one plane to the next.
  int64_t source_step = 0;
  int64_t result_step = 0;
  int64_t bias_step = 0;
  /// In the weights as they are given: for a column, the depth, a tap and a plane. The last is 0 where planes share
  /// them.
  std::array<int64_t, 4> weight_strides{};
  bool is_depthwise = false;
};

void add_product(Builder& builder, const Fused& fused, const Product& p) {
  const Node& node = *fused.node;
  const Epilogue& epilogue = fused.epilogue;
  const size_t width = element_bytes(node.input().dtype);
  const int64_t taps = p.taps[0] * p.taps[1];
  const int64_t plane_size = parts_of(p.columns, kPanel) * kPanel * taps * p.depth;
  const bool shares_weights = p.weight_strides[3] == 0;
  const int64_t packed_size = plane_size * (shares_weights ? 1 : p.planes);
  const Slot weights = builder.derive(node.input(1), packed_size * width, [&](Slot to, Slot from) {
    const auto& [column, depth, tap, plane] = p.weight_strides;
    return Launch{
        {"pack"},
        "pack",
        {packed_size / 4, 1, 1},
        {ints(packed_size / 4), ints(p.columns, p.depth, taps, 0), ints(column, depth, tap, plane), to, from}};
  });

  const Pair grid{parts_of(p.result[0], p.up[0]), parts_of(p.result[1], p.up[1])};
  const int64_t rows = p.images * grid[0] * grid[1];
  const Node* activation = epilogue.activation;
  const auto parameter = [&](const char* key) {
    return floats(activation && activation->parameters.contains(key) ? activation->real(key) : 0);
  };
  builder.add({.variant = {"product", fmt::format(" -DDEPTHWISE={:d} -DACTIVATION=op_{}", p.is_depthwise,
                                                  activation ? activation->op : "none")},
               .kernel = "product",
               .extent = {p.columns, rows, p.planes * p.up[0] * p.up[1]},
               .arguments = {ints(p.source[0], p.source[1], p.source_pitch, p.depth),
                             ints(p.result[0], p.result[1], p.result_pitch, p.columns), ints(rows, grid[0], grid[1], 0),
                             ints(p.taps[0], p.taps[1], p.dilations[0], p.dilations[1]),
                             ints(p.strides[0], p.strides[1], p.up[0], p.up[1]), ints(p.origin[0], p.origin[1]),
                             ints(p.source_step, shares_weights ? 0 : plane_size, p.result_step, p.bias_step),
                             parameter("alpha"), parameter("beta"),
                             floats(epilogue.before.least, epilogue.before.greatest, epilogue.after.least,
                                    epilogue.after.greatest),
                             builder.slot(fused.output), builder.slot(node.input()), weights,
                             builder.zeros(std::max(p.depth, kPanel) * width), builder.slot(node.input(2)),
                             builder.slot(epilogue.residual)},
               .multiplications = rows * p.planes * p.columns * taps * p.depth,
               .sizes = fmt::format("{} {} {} {} {} {} {} {} {}", p.is_depthwise, rows, grid[1], p.columns, p.depth,
                                    taps, p.planes, p.strides[1], p.up[1]),
               .is_depthwise = p.is_depthwise});
}

void matmul(Builder& builder, const Fused& fused) {
  const Node& node = *fused.node;
  require_reals(node);
  const Tensor &a = node.input(0), &b = node.input(1), &y = fused.output;
  const int64_t depth = a.shape.back(), columns = y.shape.back();
  const auto matrices = [](const Tensor& tensor) { return count_of(tensor.shape, 0, tensor.rank() - 2); };
  for (const Tensor* factor : {&a, &b}) {
    require(matrices(*factor) == 1 || matrices(*factor) == matrices(y), "it broadcasts only a single matrix");
  }
  const int64_t planes = matrices(b);
  const int64_t rows = y.size() / columns / planes;
  const bool transposes = node.flag("transpose_b");
  add_product(
      builder, fused,
      {.source = {1, rows},
       .result = {1, rows},
       .depth = depth,
       .columns = columns,
       .source_pitch = depth,
       .result_pitch = columns,
       .planes = planes,
       .source_step = matrices(a) > 1 ? rows * depth : 0,
       .result_step = rows * columns,
       .weight_strides = {transposes ? depth : 1, transposes ? 1 : columns, 0, planes > 1 ? depth * columns : 0}});
}

/// Those of one spatial axis stand for the width.
Pair as_pair(std::span<const int64_t> values, int64_t otherwise) {
  return {values.size() == 2 ? values[0] : otherwise, values.back()};
}

void convolution(Builder& builder, const Fused& fused) {
  const Node& node = *fused.node;
  require_reals(node);
  const Tensor &x = node.input(0), &y = fused.output;
  const size_t axes = x.rank() - 2;
  require(axes <= 2, "it convolves over at most two axes");
  const int64_t groups = node.integer("groups");
  const Pair pads = as_pair(std::span(node.integers("pads")).first(axes), 0);
  Product p{.images = x.shape[0],
            .source = as_pair(std::span(x.shape).subspan(1, axes), 1),
            .result = as_pair(std::span(y.shape).subspan(1, axes), 1),
            .depth = x.shape.back() / groups,
            .columns = y.shape.back() / groups,
            .source_pitch = x.shape.back(),
            .result_pitch = y.shape.back(),
            .taps = as_pair(std::span(node.input(1).shape).subspan(2), 1),
            .dilations = as_pair(node.integers("dilations"), 1),
            .strides = as_pair(node.integers("strides"), 1),
            .origin = {-pads[0], -pads[1]},
            .planes = groups};
  p.source_step = p.depth;
  p.result_step = p.bias_step = p.columns;
  const int64_t taps = p.taps[0] * p.taps[1];
  p.weight_strides = {p.depth * taps, taps, 1, p.columns * p.depth * taps};
  if (node.op == "conv_transpose") {
    p.up = std::exchange(p.strides, {1, 1});
    p.dilations = {-p.dilations[0], -p.dilations[1]};
    p.origin = pads;
    p.weight_strides = {taps, p.columns * taps, 1, p.columns * p.depth * taps};
  }
  if (p.depth == 1 && p.columns == 1 && groups > 1) {
    p.is_depthwise = true;
    p.columns = std::exchange(p.planes, 1);
    p.weight_strides = {taps, 0, 1, 0};
  }
  add_product(builder, fused, p);
}

/// For the batch, the head and what is between them, in [B, L, H, D].
Argument head_strides(const Tensor& tensor) {
  const Ints strides = broadcast_strides(tensor.shape, 4);
  return ints(strides[0], strides[2], strides[1], 0);
}

Argument score_strides(const Tensor& tensor) {
  const Ints strides = broadcast_strides(tensor.shape, 4);
  return ints(strides[0], strides[1], strides[2], strides[3]);
}

void attention(Builder& builder, const Fused& fused) {
  constexpr int64_t kQueries = 16, kColumns = 64;
  constexpr uint64_t kLocalBytes = 5 << 10;
  const Node& node = *fused.node;
  const Hardware& hardware = builder.hardware;
  const Tensor &q = node.input(0), &k = node.input(1), &v = node.input(2), &y = fused.output;
  require(is_float(q) && is_float(y), "it computes in floats");
  require(
      std::min(hardware.most_group_items, hardware.most_items[0]) >= kUsualGroup && hardware.local_bytes >= kLocalBytes,
      "its attention needs work-groups of 64, and 5 KiB of local memory");
  builder.add({.variant = {"attention"},
               .kernel = "attention",
               .extent = {parts_of(y.shape[1], kQueries) * static_cast<int64_t>(kUsualGroup),
                          parts_of(y.shape[3], kColumns), y.shape[0] * y.shape[2]},
               .arguments = {ints(y.shape[1], k.shape[1], k.shape[3], y.shape[3]), ints(y.shape[2]),
                             floats(node.real("scale")), floats(node.real("fill")), ints(node.flag("nan_to_zero")),
                             builder.slot(y), head_strides(y), builder.slot(q), head_strides(q), builder.slot(k),
                             head_strides(k), builder.slot(v), head_strides(v), builder.slot(node.input(3)),
                             score_strides(node.input(3)), builder.slot(node.input(4)), score_strides(node.input(4))},
               .group = kUsualGroup});
}

}  // namespace

Emitters product_emitters() {
  return {{"matmul", matmul}, {"conv", convolution}, {"conv_transpose", convolution}, {"attention", attention}};
}

}  // namespace offramp::delegate::opencl
