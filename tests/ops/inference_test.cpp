#include "graph/text.h"
#include "support/errors.h"

namespace offramp {
namespace {

using test::fails_with;

const std::string kInputs = R"(
  input image: float32[n,h,8,6]
  input rows: float32[n,l,4]
  input matrix: float32[4,5]
  input vector: float32[6]
  input filters: float32[4,3,3,3]
  input spreaders: float32[6,2,2,2]
  input heads: float32[n,l,3,4]
  input ids: int64[n,l]
  input pairs: int64[7,2]
  input numbers: int64[2]
  input flags: bool[l,1]
  input half: float16[3]
  sizes = shape(ids, ids) axes=[0,1] values=[d0,d1,4]
  length = gather(sizes, 1)
)";

Graph graph_with(const std::string& node) { return parse_graph(kInputs + "y = " + node); }

using Cases = std::vector<std::pair<std::string, std::string>>;

TEST(Inference, GivesTypes) {
  for (const auto& [node, type] : Cases{
           {"is_nan(rows)", "bool[n,l,4]"},
           {"less(ids, 1)", "bool[n,l]"},
           {"select(flags, rows, 0.0)", "float32[n,l,4]"},
           {"add(ids, pairs)", "int64[7,2]"},
           {"cast(half) to=uint8", "uint8[3]"},
           {"reduce_sum(rows, [0,-1])", "float32[1,l,1]"},
           {"reduce_max(matrix, numbers)", "float32[?0,?1]"},
           {"arg_min(rows) axis=1", "int64[n,1,4]"},
           {"matmul(rows, matrix)", "float32[n,l,5]"},
           {"matmul(rows, rows) transpose_b=true", "float32[n,l,l]"},
           {"attention(heads, heads, heads)", "float32[n,l,3,4]"},
           {"conv(image, filters) groups=2 strides=[2,1] dilations=[1,2] pads=[1,0,1,1]", "float32[n,div(h+1,2),5,4]"},
           {"conv(image, filters) groups=2 strides=[3,3] padding=same_lower", "float32[n,div(h+2,3),3,4]"},
           {"conv_transpose(image, spreaders) groups=3 strides=[2,3] output_padding=[0,1]", "float32[n,2*h,24,6]"},
           {"max_pool(image) kernel=[1,3] strides=[1,2] ceil_mode=true", "float32[n,h,4,6]"},
           {"resize(rows, sizes)", "float32[n,l,4]"},
           {"reshape(image, [0,-1,3]) copy_zeros=true", "float32[n,16*h,3]"},
           {"reshape(matrix, numbers)", "float32[?0,?1]"},
           {"transpose(rows) order=[2,0,1]", "float32[4,n,l]"},
           {"concat(rows, rows) axis=1", "float32[n,2*l,4]"},
           {"slice(rows, [0,0,-1], [1000000000,5,0], [1,1,-2])", "float32[n,min(5,l),2]"},
           {"pad(ids, _, [1,-1,2,0])", "int64[n+3,l-1]"},
           {"expand(flags, sizes)", "bool[n,l,4]"},
           {"gather(matrix, ids) axis=1", "float32[4,n,l]"},
           {"gather_elements(matrix, ids)", "float32[n,l]"},
           {"gather_nd(image, pairs)", "float32[7,8,6]"},
           {"range(0, length, 2)", "int64[div(l+1,2)]"},
           {"range(1.0, 0.0, -0.25)", "float32[4]"},
           {"random_uniform(sizes)", "float32[n,l,4]"},
       }) {
    EXPECT_EQ(to_string(graph_with(node).nodes().back()->output()->type), type) << node;
  }
}

TEST(Inference, FollowsSmallIntegers) {
  const std::string grid =
      "expand(length, [2,2])\n twice = concat(sizes, [1,2,3])\n grid = reshape(twice, [2,3])\n z = ";
  for (const auto& [node, contents] : Cases{
           {"mul(sizes, 2)", "[2*n,2*l,8]"},
           {"div(sizes, 2)", "[div(n,2),div(l,2),2]"},
           {"div(sizes, -2)", "[?,?,-2]"},
           {"equal(sizes, -1)", "[0,0,0]"},
           {"less(sizes, 4)", "[?,?,0]"},
           {"reduce_product(sizes, [0])", "[4*l*n]"},
           {"concat(numbers, sizes)", "[?,?,n,l,4]"},
           {"slice(sizes, [-1], [0], [-1])", "[4,l]"},
           {"cast([4294967297]) to=int32", "[1]"},
           {grid + "transpose(grid) order=[1,0]", "[n,1,l,2,4,3]"},
           {grid + "slice(grid, [1,0], [-9,3], [-1,2])", "[1,3,n,4]"},
           {grid + "concat(grid, y) axis=1", "[n,l,4,l,l,1,2,3,l,l]"},
       }) {
    EXPECT_EQ(to_string(graph_with(node).nodes().back()->output()->contents.value_or(Dims{})), contents) << node;
  }
}

TEST(Inference, SaysWhatDoesNotFit) {
  for (const auto& [node, message] : Cases{
           {"add(matrix, vector)", "[4,5] and [6] do not broadcast"},
           {"add(rows, ids)", "int64; expected float32"},
           {"add(rows)", "input 1 is missing"},
           {"relu(rows, rows)", "2 inputs; expected at most 1"},
           {"softmax(rows) axis=3", "axis 3 is out of range"},
           {"layer_norm(rows, vector) axis=2", "its scale is float32[6]; expected float32[4]"},
           {"group_norm(image) groups=4", "6 channels do not make 4 groups"},
           {"matmul(matrix, matrix)", "[4,5] cannot be multiplied by [4,5]"},
           {"attention(heads, image, image)", "do not fit each other"},
           {"conv(image, filters)", "6 channels; its weights expect 3"},
           {"conv(image, filters) groups=2 strides=[0,1]", "strides include 0"},
           {"max_pool(image) kernel=[1,9]", "too small for a kernel of 9"},
           {"reshape(matrix, [3,-1])", "[4,5] cannot be reshaped to [3,-1]"},
           {"reshape(matrix, [-1,-1])", "cannot be reshaped"},
           {"transpose(rows) order=[0,0,1]", "not an order of 3 axes"},
           {"concat(matrix, vector)", "cannot be joined"},
           {"slice(vector, [0], [1], [0])", "a step is 0"},
           {"pad(vector, _, [-4,-4])", "would have the shape [-2]"},
           {"gather(sizes, 3)", "index 3 is out of range"},
           {"gather(rows, rows)", "expected int32 or int64"},
           {"scatter_nd(image, pairs, vector)", "expected float32[7,8,6]"},
           {"shape(rows) axes=[0] values=[d1]", "no input gives the size d1"},
           {"shape(rows) axes=[0] values=[d00]", "no input gives the size d00"},
           {"shape(rows) axes=[0] values=[div(d0,0)]", "unknown"},
       }) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_model, message, [text = node] { graph_with(text); })) << node;
  }
  EXPECT_TRUE(fails_with(ErrorCode::unsupported, "does not take float16", [] { graph_with("exp(half)"); }));
  EXPECT_TRUE(fails_with(ErrorCode::limit, "too large", [] { graph_with("expand(1.0, [4000000000,4000000000])"); }));
}

TEST(Flops, CountAMultiplyAddAsTwo) {
  for (const auto& [text, count] : Cases{{"matmul(rows, matrix)", "40*l*n"},
                                         {"conv(image, filters) groups=2 pads=[1,1,1,1]", "1728*h*n"},
                                         {"attention(heads, heads, heads)", "48*l*l*n"},
                                         {"transpose(matrix) order=[1,0]", "0"}}) {
    const Graph graph = graph_with(text);
    const Node& node = *graph.nodes().back();
    EXPECT_EQ(to_string(flops(node.op, operands(node.inputs), node.output()->type)), count) << text;
  }
}

}  // namespace
}  // namespace offramp
