#include <bit>

#include "opencl/builder.h"

namespace offramp::delegate::opencl {
namespace {

Argument sizes_of(const Tensor& image) { return ints(image.shape[1], image.shape[2], image.shape[3], 0); }

int64_t quads_of(const Tensor& image) { return count_of(image.shape, 0, 3) * parts_of(image.shape[3], 4); }

void pool(Builder& builder, const Fused& fused) {
  const Node& node = *fused.node;
  const Tensor &x = node.input(), &y = fused.output;
  require_reals(node);
  require(x.rank() == 4, "it pools only over two axes");
  const Ints &taps = node.integers("kernel"), &dilations = node.integers("dilations");
  const Ints &strides = node.integers("strides"), &pads = node.integers("pads");
  const Ints counted = node.flag("count_padding") ? pads : Ints(4);
  builder.add({{"images", " -DPOOL"},
               "pool",
               {quads_of(y), 1, 1},
               {ints(quads_of(y)), sizes_of(x), sizes_of(y), ints(taps[0], taps[1], dilations[0], dilations[1]),
                ints(strides[0], strides[1], pads[0], pads[1]),
                ints(-counted[0], -counted[1], x.shape[1] + counted[2], x.shape[2] + counted[3]),
                ints(node.op == "average_pool"), builder.slot(y), builder.slot(x)}});
}

/// Where the result's pixel `i` lies among the source's.
double position_of(const std::string& coordinates, double i, double from, double to) {
  if (coordinates == "align_corners") return to > 1 ? i * (from - 1) / (to - 1) : 0;
  if (coordinates == "asymmetric") return i * from / to;
  require(coordinates == "shifted" || coordinates == "half_pixel", "it has no resize with " + coordinates);
  return (i + 0.5) * from / to - (coordinates == "shifted" ? 0 : 0.5);
}

double nearest_to(double position, const std::string& rounding) {
  if (rounding == "half_down") return std::ceil(position - 0.5);
  if (rounding == "half_up") return std::floor(position + 0.5);
  return rounding == "floor" ? std::floor(position) : std::ceil(position);
}

void resize(Builder& builder, const Fused& fused) {
  const Node& node = *fused.node;
  const Tensor &x = node.input(), &y = fused.output;
  require_reals(node);
  require(node.text("mode") != "cubic", "it has no cubic resize");
  std::vector<int32_t> samples;
  for (const int axis : {1, 2}) {
    const auto size = static_cast<double>(x.shape[axis]);
    for (int64_t i = 0; i < y.shape[axis]; ++i) {
      double at =
          position_of(node.text("coordinates"), static_cast<double>(i), size, static_cast<double>(y.shape[axis]));
      // An axis that keeps its size is left as it is.
      if (x.shape[axis] == y.shape[axis]) at = static_cast<double>(i);
      at = std::clamp(node.text("mode") == "nearest" ? nearest_to(at, node.text("rounding")) : at, 0.0, size - 1);
      const auto weight = static_cast<float>(at - std::floor(at));
      samples.insert(samples.end(), {static_cast<int32_t>(at), static_cast<int32_t>(std::ceil(at)),
                                     std::bit_cast<int32_t>(weight), 0});
    }
  }
  const Slot table = builder.slot(constant({std::ssize(samples)}, samples));
  builder.add({{"images"},
               "resize",
               {quads_of(y), 1, 1},
               {ints(quads_of(y)), sizes_of(x), sizes_of(y), builder.slot(y), builder.slot(x), table}});
}

}  // namespace

Emitters image_emitters() { return {{"max_pool", pool}, {"average_pool", pool}, {"resize", resize}}; }

}  // namespace offramp::delegate::opencl
