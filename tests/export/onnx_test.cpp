#include "export/onnx.h"

#include <algorithm>
#include <set>

#include <gtest/gtest.h>

#include "base/stored_tensor.h"
#include "import/onnx/proto.h"
#include "offramp/session.h"
#include "passes/optimise.h"
#include "runtime/op_suite/op_suite.h"
#include "runtime/op_suite/tables.h"
#include "runtime/translate.h"
#include "support/errors.h"

namespace offramp {
namespace {

using op_suite::Case;
using op_suite::make_sample;
using op_suite::Sample;

/// What the suite lacks, for no device is asked about it.
constexpr std::pair<const char*, const char*> kMoreCases[] = {
    {"dequantize/blocks",
     "w = dequantize(<const int4 3,2,16>, <const 3,2,1 0.25..2>, <const int4 3,2,1>); "
     "b = reshape(w, [3,32]); matmul(<2,32>, b) transpose_b=true"},
    {"dequantize/blocks_of_rows", "dequantize(<int8 2,4,3>, <const 2,1,3 0.25..2>, <const int8 scalar values=3>)"},
    {"dequantize/tiles", "dequantize(<uint8 2,4,3,5>, <2,1,3,1 0.25..2>, <uint8 3,1>)"},
    {"dequantize/each_element", "dequantize(<int8 2,3>, <const 2,3 0.25..2>)"},
    {"dequantize/two_bits", "w = dequantize(<const uint2 5,3>, <const 3 0.25..2>, <const uint2 3>); matmul(<2,5>, w)"},
    {"dequantize/int32_zero", "dequantize(<int32 3,5>, 0.5, <const int32 5>)"},
    {"dequantize/int64", "dequantize(<int64 3,5>, <const 3,1 0.25..2>)"},
    {"quantize/blocks", "quantize(<3,2,4>, <const 3,2,1 0.03125..0.125>, <const int8 2,1 -9..9>) to=int8"},
    {"conv/per_channel_result",
     "y = conv(<int8 1,4,5,3 scale=0.03125>, <const 4,3,1,1>); quantize(y, <const 4 0.25..1>) to=int8"},
    {"conv/integers_read_twice",
     "x = dequantize(<uint8 1,4,5,3>, 0.5); y = conv(x, <const 3,3,1,1>); z = add(x, y); output x; output z"},
    {"conv/same_lower_dilated", "conv(<1,6,7,3>, <const 4,3,2,2>) dilations=[3,1] padding=same_lower"},
    {"conv_transpose/same", "conv_transpose(<1,3,4,3>, <const 3,2,3,1>) strides=[2,2] padding=same_upper"},
    {"conv_transpose/output_sizes", "conv_transpose(<1,3,4,3>, <const 3,2,3,3>) strides=[2,2] output_sizes=[6,10]"},
    {"max_pool/idle_ceil_mode", "max_pool(<1,4,4,3>) kernel=[1,1] strides=[2,2] ceil_mode=true"},
    {"resize/channels_first", "resize(<1,2,3,4>, [1,2,6,7]) mode=linear"},
    {"resize/crop",
     "resize(<1,4,5,2>, [1,3,4,2], _, <const 8 values=0,0.25,0.5,0,1,0.75,1.25,1>) mode=linear "
     "coordinates=crop outside_value=7"},
    {"matmul/transposed_rows", "matmul(<2,3,5>, <const 4,5>) transpose_b=true"},
    {"prelu/larger_slope", "prelu(<5>, <3,5>)"},
    {"reduce_sum/no_axes", "reduce_sum(<3,5>, [])"},
    {"cast/float8", "y = cast(<3,5 values=1,500,-0.3>) to=float8_e4m3fn; cast(y) to=float32"},
    {"lstm/empty_sequence",
     "y, h, c = lstm(<3,2,16 -2..2>, <const 16,4 -1..1>, <2,4>, <2,4>, <int64 2 values=0,2>); "
     "output y; output h; output c"},
    {"lstm/peepholes_unclipped",
     "y, h, c = lstm(<3,2,16 -2..2>, <const 16,4 -1..1>, _, <2,4>, _, <const 12 -1..1>) clip=1; output y; output c"},
};

/// With the cause that each must give.
constexpr std::pair<std::string_view, std::string_view> kRefused[] = {
    {"cum_sum/multiply", "no running product"},
    {"lstm/peepholes", "does not clip its cell"},
    {"resize/linear_shifted", "no tf_half_pixel_for_nn"},
    {"top_k/rows", "rows of 2 numbers"},
};

/// These come back as other ops.
constexpr std::string_view kComposed[] = {"mod", "mod/constant", "dequantize/int32_zero", "dequantize/int64"};

/// These come back as the same op, but with other operands or attributes, or with more steps around it.
constexpr std::string_view kRespelled[] = {
    // A scale of ones, or a bias of zeros.
    "layer_norm/plain", "layer_norm/bias_only", "group_norm/plain_instance", "group_norm/rank_3",
    "group_norm/large_values",
    // A product with the identity comes first.
    "rnn", "rnn/lengths", "gru", "gru/reset_after", "lstm", "lstm/other_functions", "lstm/empty_sequence",
    "lstm/peepholes_unclipped",
    // The pads are written out, as a delegate gets them anyway.
    "conv/same_padding", "conv/same_lower_dilated", "conv_transpose/same", "conv_transpose/output_sizes",
    "max_pool/idle_ceil_mode",
    // ONNX wants other integer types.
    "shift_left", "shift_right", "gather_nd/batch_axes", "scatter_nd/max", "roi_max_pool", "dequantize/two_bits",
    // It wants other coordinates, or scales of another shape.
    "resize/nearest_shifted", "grid_sample/cubic_pixels", "dequantize/blocks_of_rows", "dequantize/tiles",
    "conv/per_channel_result"};

std::vector<Case> all_cases() {
  std::vector<Case> all = op_suite::cases();
  for (const auto& [name, text] : kMoreCases) all.push_back({name, text});
  return all;
}

std::vector<Tensor> run_file(const std::string& file, const Sample& sample) {
  const Session session(std::as_bytes(std::span(file)), {.threads = 1});
  std::vector<NamedTensor> inputs;
  for (const TensorId id : sample.program.inputs()) {
    inputs.push_back({sample.program.tensors()[id].name, sample.inputs[inputs.size()]});
  }
  std::vector<Tensor> outputs;
  for (const NamedTensor& output : session.run(inputs)) {
    EXPECT_EQ(output.name, sample.program.outputs().at(outputs.size()).name);
    outputs.push_back(output.tensor);
  }
  return outputs;
}

void expect_same_answer(const Sample& sample, const std::string& file) {
  EXPECT_EQ(op_suite::judge(sample, run_file(file, sample), false).reason, "");
}

Program read_back(const std::string& file) {
  return freeze(translate(share_bytes(file), {}, {}).entries.front().graph);
}

Program optimised(const Program& program) {
  Graph graph = thaw(program);
  passes::optimise(graph);
  return freeze(graph);
}

/// Each step's op, attributes and operands, as far as a delegate could tell them apart.
std::multiset<std::string> signatures(const Program& program) {
  std::multiset<std::string> all;
  for (Step step : program.steps()) {
    for (const Attribute& attribute : attributes(step.op)) {
      if (double* const* real = std::get_if<double*>(&attribute.field)) **real = static_cast<float>(**real);
      if (attribute.name == "copy_zeros") *std::get<bool*>(attribute.field) = false;
    }
    std::string text = std::string(op_name(step.op)) + attribute_text(step.op);
    // A QuantizeLinear always gets a zero point.
    if (std::holds_alternative<ops::Quantize>(step.op)) step.inputs.resize(2);
    for (const TensorId id : step.inputs) {
      const ProgramTensor* input = id == kAbsent ? nullptr : &program.tensors()[id];
      text += input ? (input->constant ? " const " : " ") + to_string(input->type) : " _";
    }
    all.insert(text);
  }
  return all;
}

bool has_ops_of(const Program& program, const Program& original) {
  return std::ranges::all_of(original.steps(), [&](const Step& wanted) {
    return std::ranges::any_of(program.steps(),
                               [&](const Step& step) { return op_name(step.op) == op_name(wanted.op); });
  });
}

/// "type name" for each node.
std::vector<std::string> nodes_of(const std::string& file) {
  std::vector<std::string> nodes;
  for (const onnx::NodeProto& node : onnx::read_model(file).graph.nodes) {
    nodes.push_back(std::string(node.op_type).append(" ").append(node.name));
  }
  return nodes;
}

TEST(ToOnnx, EveryCaseGivesTheSameAnswerAndComesBackAsItWas) {
  for (const auto& [name, text] : all_cases()) {
    SCOPED_TRACE(name);
    const Sample sample = make_sample(text);
    const auto* refused = std::ranges::find(kRefused, name, [](const auto& row) { return row.first; });
    if (refused != std::end(kRefused)) {
      EXPECT_TRUE(test::fails_with(ErrorCode::unsupported, refused->second, [&] { to_onnx(sample.program); }));
      continue;
    }
    const std::string file = to_onnx(sample.program);
    expect_same_answer(sample, file);
    const Program original = optimised(sample.program);
    const Program back = read_back(file);
    const bool composed = std::ranges::count(kComposed, name) > 0;
    const bool respelled = std::ranges::count(kRespelled, name) > 0;
    EXPECT_EQ(has_ops_of(back, original), !composed);
    EXPECT_EQ(signatures(back) == signatures(original), !composed && !respelled)
        << to_text(original, {.most_elements = 8}) << "came back as\n"
        << to_text(back, {.most_elements = 8});
  }
}

TEST(ToOnnx, NamesAQuantisedOpAfterItsSourceAndKeepsTransposesOutside) {
  const std::string file = to_onnx(freeze(parse_graph(R"(
    input x: uint8[1,4,4,2]
    const w: int8[2,2,1,1] = [1]
    real = dequantize(x, 0.5) from /conv
    weights = dequantize(w, 0.25)
    sums = conv(real, weights) from /conv
    positive = relu(sums) from /relu
    y = quantize(positive, 0.5) to=uint8 from /conv
    output y)")));
  EXPECT_EQ(nodes_of(file),
            (std::vector<std::string>{"Transpose x/Transpose", "DequantizeLinear /conv_1", "DequantizeLinear weights",
                                      "Conv /conv", "Relu /relu", "QuantizeLinear /conv_2", "Transpose y/Transpose"}));
}

TEST(ToOnnx, KeepsTheNamesOfPortsWhateverTheyAre) {
  const Sample sample{freeze(parse_graph(R"(
    input n_output_0: float32[2]
    const c: float32[2] = [3,4]
    y = neg(n_output_0) from n
    z = mul(y, c)
    output c = z
    output first = y
    output second = y
    output n_output_0
    output copy = n_output_0
    output fixed = c)")),
                      {Tensor::from<float>({2}, {1, 2})}};
  expect_same_answer(sample, to_onnx(sample.program));
}

TEST(ToOnnx, ReadsUnalignedAndStoredConstants) {
  const Sample sample = make_sample("conv(<1,4,5,3>, <const int8 4,3,2,3 scale=0.004 per_channel>, <const 4>)");
  const auto unaligned = [](const Tensor& tensor) {
    const auto bytes = std::make_shared<std::string>(" ");
    bytes->append(static_cast<const char*>(tensor.data()), tensor.byte_size());
    return Tensor::view(tensor.dtype(), tensor.shape(), bytes->data() + 1, bytes);
  };
  const auto stored = [](const Tensor& tensor) {
    return StoredTensor::tensor(std::make_shared<StoredTensor>(tensor), tensor.shape());
  };
  EXPECT_EQ(to_onnx(with_constants(sample.program, unaligned)), to_onnx(sample.program));
  EXPECT_EQ(to_onnx(with_constants(sample.program, stored)), to_onnx(sample.program));
}

TEST(ToOnnx, SaysWhichNodeItCannotWriteAndWhy) {
  const auto refuses = [](const std::string& text, std::string_view message) {
    return test::fails_with(ErrorCode::unsupported, message,
                            [&] { to_onnx(freeze(parse_graph(text + "\noutput y"))); });
  };
  EXPECT_TRUE(refuses("input x: float32[2]\ny = bitcast(x) to=int32 from /bits",
                      "node /bits (bitcast) cannot be written as ONNX: the exporter does not write this op"));
  EXPECT_TRUE(refuses("input x: float32[n]\ny = neg(x)", "its shapes are not known"));
  EXPECT_TRUE(refuses("input x: float32[2]\ninput a: int64[]\ny = cum_sum(x, a)", "its parameters are not known"));
  EXPECT_TRUE(refuses("input x: int4[4]\ny = gather(x, [1,0])", "does not have it for int4"));
  EXPECT_TRUE(refuses("input x: float32[2]\ny = quantize(x, 0.5) to=int32", "does not quantise to int32"));
  EXPECT_TRUE(refuses("input x: float32[2]\ny = neg(x)\noutput x = y", "two tensors are called x"));
  EXPECT_TRUE(refuses("input x: float32[3]\nconst s: float32[1] = [1.5]\ny = resize(x, [5], s)", "rounds down"));
}

}  // namespace
}  // namespace offramp
