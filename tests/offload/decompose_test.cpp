#include "offload/decompose/decompose.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <gtest/gtest.h>

#include "base/elements.h"
#include "base/error.h"
#include "cpu/evaluate.h"
#include "passes/optimise.h"
#include "passes/passes.h"
#include "runtime/op_suite/op_suite.h"
#include "support/rewrites.h"
#include "support/tensors.h"

namespace offramp::offload {
namespace {

using op_suite::Case;
using op_suite::Sample;

/// As many as the host makes.
constexpr int kRounds = 8;

/// Forms that the op suite lacks, since delegates see only what they are decomposed into.
const op_suite::Case kMoreCases[] = {
    {"pow/whole", "pow(<3,5 -1.5..1.5>, 7.0)"},
    {"pow/negative", "pow(<3,5 0.5..2>, -2.5)"},
    {"pow/first", "pow(<3,5>, <const 1,1,1 values=1>)"},
    {"pow/int32", "pow(<int32 3,5>, <const int32 scalar values=3>)"},
    {"leaky_relu/flat", "leaky_relu(<3,5>)"},
    {"fmod/multiples", "fmod(<5,7 -51..51 step=3>, <const 1 values=-3>)"},
    {"select/rank_6", "select(<bool 2,1,1,3,1,1>, <2,2,2,3,1,2>, 1.0)"},
    {"add/one_element", "add(<1,1,1,1,1>, <1>)"},
    {"reduce_product/odd", "reduce_product(<2,7 -2..2>, [-1])"},
    {"reduce_sum/nothing", "reduce_sum(<3,1>, [1])"},
    {"arg_min/int32_rank_5", "arg_min(<int32 2,2,5,2,2 0..2>) axis=2 last=true"},
    {"cum_sum/long", "cum_sum(<2,600 0..1>, -1) reverse=true"},
    {"cum_sum/one", "cum_sum(<int32 3,1>, 1) exclusive=true"},
    {"dft/complex", "dft(<2,5,2>)"},
    {"softmax/before_ones", "softmax(<2,5,1>) axis=1"},
    {"layer_norm/whole", "layer_norm(<2,3,2,2,3>, <const 2,3,2,2,3>) axis=0 epsilon=1e-5"},
    {"group_norm/rank_2", "group_norm(<3,8>, _, <const 8>) groups=2 epsilon=1e-5"},
    {"attention/one_query", "attention(<1,1,1,4 -1..1>, <2,5,2,4>, <2,5,2,3>, <1,1,3,5>, <bool 1,1,3,1>) fill=2"},
    {"attention/huge_bias_under_mask",
     "attention(<1,2,1,4>, <1,3,1,4>, <1,3,1,2>, <const 1,1,1,3 values=1,-inf,0>, <const bool 1,1,1,3 values=1,0,1>)"},
    {"matmul/many", "matmul(<20,2,3>, <20,3,2>)"},
    {"lstm/lengths",
     "y, h, c = lstm(<3,2,16>, <16,4 -1..1>, _, _, <const int64 2 values=1,3>) gate=softsign candidate=elu "
     "candidate_alpha=1 output=softplus; output y; output h; output c"},
    {"rnn/threshold", "y, h = rnn(<1,2,4>, <4,4>) candidate=thresholded_relu candidate_alpha=1; output y; output h"},
    {"conv/everything", "conv(<2,9,4>, <6,2,3>, <6>) groups=2 strides=[2] dilations=[2] padding=same_lower"},
    {"conv/3d_groups", "conv(<1,5,3,3,4>, <const 4,2,2,2,2>) groups=2 dilations=[2,1,1] pads=[0,0,0,1,0,0]"},
    {"conv_transpose/sizes", "conv_transpose(<1,4,2>, <2,3,3>, <3>) strides=[2] output_sizes=[12]"},
    {"conv_transpose/same", "conv_transpose(<1,3,4,2>, <const 2,2,3,2>) strides=[2,3] padding=same_upper groups=2"},
    {"conv_transpose/3d", "conv_transpose(<2,2,3,2,2>, <const 2,3,2,3,2>) strides=[2,2,1] pads=[0,1,0,1,0,0]"},
    {"average_pool/3d", "average_pool(<2,4,5,4,2>) kernel=[3,3,2] strides=[2,1,2] pads=[1,0,1,0,1,0] ceil_mode=true"},
    {"average_pool/dropped_window", "average_pool(<1,5,4,2>) kernel=[2,2] strides=[2,2] pads=[1,0,2,0] ceil_mode=true"},
    {"average_pool/same", "average_pool(<1,5,6,2>) kernel=[2,3] dilations=[2,1] padding=same_upper"},
    {"resize/channels_first", "resize(<2,3,4,5>, [2,3,7,3]) mode=cubic antialias=true"},
    {"resize/rank_5", "resize(<1,2,3,4,2>, [1,4,5,3,2]) mode=linear coordinates=half_pixel_symmetric"},
    {"resize/int32", "resize(<int32 3,2,4>, [5,2,7])"},
    {"resize/crop",
     "resize(<4,2,5>, [5,2,5], _, <const 6 values=-0.5,0,0.25,1,1,1.5>) coordinates=crop outside_value=3"},
    {"resize/linear_crop",
     "resize(<4,5>, [5,5], _, <const 4 values=-0.5,0.25,1,1.5>) mode=linear coordinates=crop outside_value=3"},
    {"transpose/reversed", "transpose(<uint8 2,3,2,3,2,3>) order=[5,4,3,2,1,0]"},
    {"transpose/ones", "transpose(<1,3,1,4,1>) order=[2,1,0,4,3]"},
    {"slice/rank_5_reversed", "slice(<float16 2,3,2,5,3>, [1,0,0,9,0], [-9,3,2,0,3], [-1,1,1,-2,1])"},
    {"pad/crop_and_reflect", "pad(<int8 4,5>, _, [-1,3,2,-2]) mode=reflect"},
    {"pad/crop_all", "pad(<2,3>, 1.0, [-2,0,3,0])"},
    {"pad/rank_5", "pad(<bool 2,2,3,2,2>, _, [0,1,2,0,0,0,0,1,0,1]) mode=edge"},
    {"expand/many", "expand(<int64 1,2,1,1,1>, [2,2,1,1,203])"},
    {"gather/rank_5", "gather(<2,2,4,2,2>, <const int64 2,2 -4..3>) axis=2"},
    {"gather/run_time_scalar", "gather(<5>, <int64 scalar values=-2>)"},
};

std::vector<Case> all_cases() {
  std::vector<Case> all = op_suite::cases();
  all.insert(all.end(), std::begin(kMoreCases), std::end(kMoreCases));
  return all;
}

Graph graph_for(const Sample& sample) {
  Graph graph = thaw(sample.program);
  graph.set_folder(passes::fold_if_cheap);
  return graph;
}

/// Decomposes each node that is not of a `kept` op, and says whether there was any.
bool decompose_round(Graph& graph, bool half_precision, const std::set<std::string_view>& kept = {}) {
  const bool changed = graph.rewrite_many([&](Node& node) {
    return kept.contains(op_name(node.op)) ? Values() : decompose(graph, node.op, node.inputs, half_precision);
  });
  // As the host does, which must not undo them.
  passes::merge_narrow_views(graph);
  verify(graph);
  return changed;
}

/// With `half_precision`, as a device does that rounds every float, takes subnormal ones for zero, and must not
/// overflow.
std::vector<Tensor> run_graph(const Graph& graph, const std::vector<Tensor>& inputs, bool half_precision) {
  Graph folded([](const Op& op, Operands in, const std::vector<Operand>& out) { return cpu::evaluate(op, in, out); });
  const auto stored = [&](const Tensor& tensor) {
    if (!half_precision || tensor.dtype() != DType::float32) return folded.add_constant(tensor);
    std::vector<double> values = to_doubles(tensor);
    for (double& value : values) {
      const double rounded = std::abs(value) < 0x1p-14 ? 0 : to_float(to_float16(value));
      EXPECT_FALSE(std::isinf(rounded) && std::isfinite(value)) << value << " overflows";
      value = rounded;
    }
    return folded.add_constant(tensor_from_doubles(DType::float32, tensor.shape(), values));
  };
  std::map<const Value*, Value*> values{{nullptr, nullptr}};
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs()[i]] = stored(inputs[i]);
  const auto find = [&](const Value* value) {
    return value && value->constant ? stored(value->constant) : values.at(value);
  };
  for (const Node* node : graph.nodes()) {
    Values arguments(node->inputs.size());
    std::ranges::transform(node->inputs, arguments.begin(), find);
    // A scale is no tensor of the device's.
    if ((node->as<ops::Quantize>() || node->as<ops::Dequantize>()) && node->inputs[1]->constant) {
      arguments[1] = folded.add_constant(node->inputs[1]->constant);
    }
    const Values outputs = folded.add_many(node->op, arguments);
    for (size_t i = 0; i < outputs.size(); ++i) values[node->outputs[i]] = stored(outputs[i]->constant);
  }
  std::vector<Tensor> outputs(graph.outputs().size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = find(graph.outputs()[i].value)->constant;
  return outputs;
}

/// Takes the sample apart as far as it goes, and checks its values after each round.
void check_chain(const Sample& sample, bool half_precision) {
  Graph graph = graph_for(sample);
  for (int round = 1; decompose_round(graph, half_precision); ++round) {
    ASSERT_LE(round, 2 * kRounds) << "the chain does not end";
    const OpTest result = op_suite::judge(sample, run_graph(graph, sample.inputs, half_precision), half_precision);
    ASSERT_EQ(result.reason, "") << "after round " << round << ":\n" << to_text(graph, {.most_elements = 4});
  }
}

/// The host replaces these before it decomposes anything in half precision.
bool has_huge_mask(const Case& one) {
  return one.name.find("huge") != std::string::npos || one.name.ends_with("infinite_fill");
}

TEST(Decompose, EveryStepKeepsTheValuesAndEveryChainEnds) {
  for (const Case& one : all_cases()) {
    SCOPED_TRACE(one.name);
    check_chain(op_suite::make_sample(one.text), false);
  }
}

TEST(Decompose, EveryStepIsAccurateInHalfPrecision) {
  for (const Case& one : all_cases()) {
    SCOPED_TRACE(one.name);
    if (!has_huge_mask(one)) check_chain(op_suite::make_sample(one.text), true);
  }
}

TEST(Decompose, StaysInRangeInHalfPrecision) {
  for (const char* text : {
           "layer_norm(<2,768 -30000..30000 step=32>) axis=1 epsilon=1e-12",
           "layer_norm(<2,768 values=6000,1,-2,0.5,3,-1,2>) axis=1 epsilon=1e-6 rms=true",
           "layer_norm(<2,64 -0.015625..0.015625 step=0.000244140625>) axis=1 epsilon=1e-5",
           "layer_norm(<2,8 values=5>, _, <const 8>) axis=1 epsilon=1e-12",
           "group_norm(<1,16,16,4 2000..8000 step=8>) groups=2 epsilon=1e-5",
           "reduce_mean(<2,1000 20000..60000 step=32>, [1])",
           "average_pool(<1,5,5,2 20000..60000 step=32>) kernel=[3,3] pads=[1,1,1,1]",
           "attention(<1,2,1,64 values=48>, <1,3,1,64 values=48>, <1,3,1,4>) scale=0.125",
           "softmax(<2,9 -20000..20000 step=16>) axis=1 log=true",
           "silu(<9 -30000..30000 step=16>)",
           "gelu(<9 -60000..60000 step=32>)",
           "gelu_tanh(<9 -60000..60000 step=32>)",
           "softplus(<9 -60000..60000 step=32>)",
           "elu(<9 -60000..60000 step=32>) alpha=1",
           "asinh(<9 -60000..60000 step=32>)",
           "acosh(<9 32..60000 step=32>)",
           "sinh(<2 values=11.5,-11.25>)",
           "neg(<9 -60000..60000 step=32>) -> uint8 scale=0.01 zero=3",
       }) {
    SCOPED_TRACE(text);
    check_chain(op_suite::make_sample(text), true);
  }
}

TEST(Decompose, KnowsAWhollyMaskedRowInHalfPrecision) {
  const auto masked_by = [](double mask) {
    return op_suite::make_sample(fmt::format(
        "attention(<1,2,1,4>, <1,2,1,4>, <1,2,1,4>, <1,1,2,2 values=0,{0},{0},{0}>) scale=0.125 nan_to_zero=true",
        mask));
  };
  const Sample narrowed = masked_by(kHalfMask);
  Graph graph = graph_for(narrowed);
  ASSERT_TRUE(decompose_round(graph, true));
  EXPECT_EQ(op_suite::judge(masked_by(-INFINITY), run_graph(graph, narrowed.inputs, true), true).reason, "");
}

TEST(Decompose, PolynomialsAreAsAccurateAsFloats) {
  for (const char* text : {"erf(<2000 -6..6 step=0.00390625>)", "atan(<2000 -6..6 step=0.00390625>)"}) {
    const Sample sample = op_suite::make_sample(text);
    Graph graph = graph_for(sample);
    ASSERT_TRUE(decompose_round(graph, false));
    EXPECT_TRUE(test::close(run_graph(graph, sample.inputs, false)[0], op_suite::run_on_cpu(sample)[0], 1e-6)) << text;
  }
}

TEST(Decompose, ReachesTheOpsOfAPlainDeviceInTime) {
  const std::set<std::string_view> plain{"add",    "sub",   "mul",     "div",      "min",    "max",     "floor",
                                         "sqrt",   "exp",   "log",     "sin",      "tanh",   "equal",   "less",
                                         "select", "cast",  "arg_max", "matmul",   "gather", "sigmoid", "reshape",
                                         "concat", "slice", "bit_or",  "transpose"};
  // These have no rule, or one only for some of their forms.
  const std::set<std::string_view> whole{
      "pow",         "bit_and",         "bit_xor",      "shift_left",       "shift_right",
      "top_k",       "gather_elements", "gather_nd",    "scatter_elements", "scatter_nd",
      "grid_sample", "roi_align_max",   "roi_max_pool", "roi_align_average"};
  for (const Case& one : all_cases()) {
    Graph graph = graph_for(op_suite::make_sample(one.text));
    for (int round = 0; round < kRounds && decompose_round(graph, false, plain);) ++round;
    for (const Node* node : graph.nodes()) {
      const std::string_view op = op_name(node->op);
      EXPECT_TRUE(plain.contains(op) || (whole.contains(op) && one.name.starts_with(op)))
          << one.name << " leaves " << op;
    }
  }
}

TEST(Decompose, TakesOneFeatureOffAtATime) {
  const auto first_step = [](std::string_view text) {
    Graph graph = graph_for(op_suite::make_sample(text));
    decompose_round(graph, false);
    std::string names;
    for (const Node* node : graph.nodes()) names.append(names.empty() ? "" : " ").append(op_name(node->op));
    return names;
  };
  EXPECT_EQ(first_step("conv(<1,9,3>, <const 4,3,3>) pads=[1,1]"), "reshape conv reshape");
  EXPECT_EQ(first_step("conv(<1,4,5,3>, <const 4,3,3,3>) pads=[1,1,1,1]"), "pad conv");
  EXPECT_EQ(first_step("conv_transpose(<1,4,5,3>, <const 3,4,3,3>) pads=[1,1,1,1]"), "conv_transpose slice");
  EXPECT_EQ(first_step("matmul(<2,3,5>, <const 5,4>, <const 4>)"), "reshape matmul reshape");
  EXPECT_EQ(first_step("matmul(<3,5>, <const 5,4>, <const 4>)"), "matmul add");
  EXPECT_EQ(first_step("resize(<2,4,3>, [2,8,3])"), "reshape resize reshape");
  EXPECT_EQ(first_step("pad(<4,5>, _, [-1,2,0,0])"), "slice pad");
  EXPECT_EQ(first_step("gather(<4,5>, <int64 scalar 0..3>)"), "reshape gather reshape");
  EXPECT_EQ(first_step("gelu(<2,2,2,2,2>)"), "reshape gelu reshape");
}

TEST(Decompose, AddsNothingWhereItWouldGrowWithoutBoundOrBeWrong) {
  for (const auto& [text, half_precision] : std::vector<std::pair<std::string, bool>>{
           {"input x: float32[4096,2]\n y = dft(x)", false},
           {"input x: float32[1,1,5000,1]\n y = resize(x, [1,1,9000,1]) mode=linear", false},
           {"input x: float32[500,1,4]\n input w: float32[4,4]\n y, h = rnn(x, w)", false},
           {"input x: float32[1,3,3,200]\n input w: float32[100,2,1,1]\n y = conv(x, w) groups=100", false},
           {"input x: float32[4]\n y = gather(x, [1,4])", false},
           {"input x: float64[4]\n y = erf(x)", false},
           {"input x: float32[4]\n y = quantize(x, 0.5) to=int16", true},
           {"input x: int8[4]\n y = dequantize(x, 1e-6)", true},
           {"input x: float32[4]\n y = mod(x, x)", true},
       }) {
    Graph graph = test::graph_of(text);
    const Node& node = *graph.nodes().back();
    EXPECT_TRUE(decompose(graph, node.op, node.inputs, half_precision).empty()) << text;
    EXPECT_EQ(graph.nodes().size(), 1) << text;
  }
}

}  // namespace
}  // namespace offramp::offload
