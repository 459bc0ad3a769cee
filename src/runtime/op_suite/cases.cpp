#include "base/split.h"
#include "runtime/op_suite/op_suite.h"
#include "runtime/op_suite/tables.h"

namespace offramp::op_suite {
namespace {

/// How a model is quantised. In a row, `$x` stands for `x`, and so on.
struct Scheme {
  std::string_view name;
  /// Activations of about -4 to 4, -6 to 6, and 0 to 1.
  std::string_view x;
  std::string_view y;
  std::string_view p;
  /// Weights, and the bias of their product with `x`.
  std::string_view w;
  std::string_view b;
  /// Whether it differs from an earlier scheme in more than its weights.
  bool has_own_activations;
};

constexpr Scheme kSchemes[] = {
    {"uint8", "uint8 scale=0.03125 zero=120", "uint8 scale=0.047 zero=135", "uint8 scale=0.00390625",
     "const uint8 scale=0.004 zero=131", "const int32 -9000..9000 scale=0.000125", true},
    {"int8", "int8 scale=0.03125 zero=-8", "int8 scale=0.047 zero=7", "int8 scale=0.00390625 zero=-128",
     "const int8 -127..127 scale=0.004", "const int32 -9000..9000 scale=0.000125", true},
    {"int8_per_channel", "int8 scale=0.03125 zero=-8", "int8 scale=0.047 zero=7", "",
     "const int8 -127..127 scale=0.004 per_channel", "const int32 -9000..9000 scale=0.000125 per_channel", false},
    {"uint8_with_int8_weights", "uint8 scale=0.03125 zero=120", "uint8 scale=0.047 zero=135", "",
     "const int8 -127..127 scale=0.004 per_channel", "const int32 -9000..9000 scale=0.000125 per_channel", false},
    {"uint16", "uint16 scale=0.0001220703125 zero=30000", "uint16 scale=0.00018 zero=34000",
     "uint16 scale=0.0000152587890625", "const int8 -127..127 scale=0.004",
     "const int32 -2000000..2000000 scale=0.00000048828125", true},
};

constexpr std::string_view kQuantisedProducts = R"(
conv: conv(<$x 1,5,6,3>, <$w 4,3,2,3>, <$b 4>) strides=[1,2] pads=[1,0,0,2] -> $y
conv/depthwise_clamp: y = conv(<$x 1,4,5,4>, <$w 4,1,3,3>, <$b 4>) groups=4 pads=[1,1,1,1]; clamp(y) alpha=0 beta=2 ->
 $y
conv_transpose: conv_transpose(<$x 1,3,4,3>, <$w 3,2,3,2 axis=1>, <$b 2>) strides=[2,2] -> $y
matmul: matmul(<$x 2,3,8>, <$w 8,5 axis=1>) -> $y
matmul/transpose_b_relu: y = matmul(<$x 3,8>, <$w 5,8>, <$b 5>) transpose_b=true; relu(y) -> $y
)";

constexpr std::string_view kQuantisedOthers = R"(
quantize: neg(<5,7 -5..5>) -> $x
quantize/again: reshape(<$y 5,7>, [35]) -> $x
dequantize: neg(<$x 5,7>)
add: add(<$x 2,3,4,5>, <$y 5>) -> $y
mul: mul(<$x 2,3,5>, <const $p 3,5>) -> $y
sigmoid: sigmoid(<$y 5,7>) -> $p
hard_swish: hard_swish(<$y 5,7>) alpha=0.16666667 beta=0.5 -> $y
softmax: softmax(<$x 3,7>) axis=1 -> $p
reduce_mean: reduce_mean(<$y 2,3,4,5>, [1,2]) -> $x
max_pool: max_pool(<$x 1,5,6,3>) kernel=[3,2] strides=[2,2] pads=[1,0,1,0] -> $x
average_pool: average_pool(<$x 1,5,6,3>) kernel=[3,2] pads=[1,0,1,1] -> $x
concat: concat(<$x 2,3,4>, <$y 2,3,2>) axis=2 -> $y
pad: pad(<$x 1,3,4,2>, _, [0,1,0,0,0,0,2,0]) -> $x
)";

/// These come in the first scheme alone.
constexpr std::string_view kQuantisedOnce = R"(
sub: sub(<const $x 5>, <$y 3,5>) -> $y
tanh: tanh(<$x 5,7>) -> uint8 scale=0.0078125 zero=128
leaky_relu: leaky_relu(<$x 5,7>) alpha=0.25 -> $y
matmul/activations: matmul(<$x 2,3,5>, <$p 2,5,4>) -> $y
conv/1d: conv(<$x 1,7,3>, <$w 4,3,3>, <$b 4>) pads=[1,1] -> $y
conv/weights_only: conv(<1,4,5,3>, <$w 4,3,2,3>, <const 4>)
layer_norm: layer_norm(<$x 3,8>, <const $p 8>) axis=1 epsilon=1e-5 -> $x
resize: resize(<$x 1,3,4,2>, [1,6,7,2]) mode=linear -> $x
transpose: transpose(<$x 2,3,5>) order=[2,0,1] -> $x
)";

std::vector<Case> read_rows(std::string_view table) {
  std::vector<Case> rows;
  for (const std::string& line : split(table, '\n')) {
    const size_t colon = line.find(": ");
    if (line[0] == ' ') {
      rows.back().text += line;
    } else if (line[0] != '#') {
      rows.push_back({line.substr(0, colon), line.substr(colon + 2)});
    }
  }
  return rows;
}

Case in_scheme(const Case& row, const Scheme& scheme) {
  std::string text = row.text;
  const std::array parts{scheme.x, scheme.y, scheme.p, scheme.w, scheme.b};
  for (size_t at = 0; (at = text.find('$')) != std::string::npos;) {
    text.replace(at, 2, parts.at(std::string_view("xypwb").find(text[at + 1])));
  }
  return {std::string(row.name).append("/").append(scheme.name), text};
}

}  // namespace

std::vector<Case> cases() {
  std::vector<Case> all;
  for (const auto rows : {element_wise_rows(), axis_rows(), product_rows(), image_rows(), movement_rows()}) {
    for (const Case& row : read_rows(rows)) all.push_back(row);
  }
  const auto add = [&](std::string_view rows, const Scheme& scheme) {
    for (const Case& row : read_rows(rows)) all.push_back(in_scheme(row, scheme));
  };
  for (const Scheme& scheme : kSchemes) {
    add(kQuantisedProducts, scheme);
    if (scheme.has_own_activations) add(kQuantisedOthers, scheme);
  }
  add(kQuantisedOnce, kSchemes[0]);
  return all;
}

}  // namespace offramp::op_suite
