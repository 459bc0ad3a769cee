#include "graph/text.h"

#include <set>

#include "base/elements.h"
#include "graph/build.h"
#include "support/errors.h"

namespace offramp {
namespace {

using test::fails_with;

constexpr std::string_view kEveryOp = R"(input x: float32[n,4,4,2]
input i: int64[1,2]
input end: int64[1]
input steps: float32[3,1,1]
input flag: bool[]
a = clamp(x) alpha=-inf beta=0.1 from first, "second one"
b = pow(a, 2.5)
c = less_equal(b, -1e-07)
d = select(c, a, 0.0)
e = cast(d) to=bfloat16
f = reduce_product(d, [1,-1])
g = arg_max(f) axis=2 last=true
h = cum_sum(g, -1) exclusive=true reverse=true
j = softmax(x) axis=3 log=true
const bias: float32[2] = [0.5,-3]
k = layer_norm(j, _, bias) axis=3 epsilon=1e-05 rms=true
l = group_norm(k, bias) groups=2 epsilon=0.001
m = matmul(l, x) transpose_b=true
o = attention(x, x, x) scale=0.125 fill=-10000 nan_to_zero=true
const w: float32[2,1,1,1] = [1]
p = conv(x, w) strides=[2,1] dilations=[1,2] pads=[0,1,0,1] groups=2
q = conv_transpose(x, w) padding=same_upper groups=2 output_padding=[0,0] output_sizes=[4,4]
r = average_pool(x) kernel=[2,2] ceil_mode=true count_padding=true
s = shape(x) axes=[0] values=[d0,div(d0+1,2),-d0+3*d0*d0,max(2,d0)]
t = resize(x, s) mode=cubic coordinates=crop rounding=ceil cubic_a=-0.5 exclude_outside=true antialias=true
u = reshape(x, [0,-1]) copy_zeros=true
v = transpose(u) order=[1,0]
y = concat(v, v, v) axis=1
z = slice(bias, [-9223372036854775808], end, [1])
aa = pad(z, _, [1,2]) mode=wrap
ab = expand(aa, [3,1])
ac = gather(x, i) axis=1
ad = gather_elements(u, i) axis=1
ae = gather_nd(x, i)
af = scatter_elements(u, i, ad) axis=1 combine=max
ag = scatter_nd(x, i, ae) combine=add
ah, ai = non_zero(c)
aj = range(0, 10, 3)
ak = random_normal([]) seeded=true seed=-4
al = quantize(x, 0.5) to=int8
am = dequantize(al, 0.5)
an = bitcast(x) to=complex64
ao = top_k(x, [2]) largest=true
ap = dft(x) inverse=true
const square: float32[1,1] = [2]
aq, ar = rnn(steps, square) reverse=true candidate=elu candidate_alpha=0.5
at = grid_sample(x, x) mode=nearest outside=border
const box: float32[1,4] = [0,0,2,2]
au = roi_align_max(x, box, [0]) height=2 half_pixel=true
const boxes: float32[1,1,4] = [0,0,2,2]
const scores: float32[1,1,1] = [1]
av, aw = non_max_suppression(boxes, scores, 0.5, _, [1])
az = check(x, flag) problem="it is \x22odd\x22"
ba = if(flag, x) from choice
{
  input x: float32[m,4,4,2]
  output x
}
{
  input x: float32[m,4,4,2]
  const yes: bool[] = [1]
  a, b = loop(3, yes, x) carried=1
  {
    input i: int64[]
    input x: float32[k,4,4,2]
    more = less(i, 1)
    output more
    output x
    output i
  }
  output a
}
output ab
output renamed = ai
output bias
)";

TEST(Text, ReadsBackEveryOp) {
  const Graph graph = parse_graph(kEveryOp);
  std::set<size_t> kinds;
  for (const Node* node : graph.nodes()) {
    kinds.insert(node->op.index());
    for (const Graph& body : node->bodies) {
      for (const Node* inner : body.nodes()) kinds.insert(inner->op.index());
    }
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<Op> - 1) << "each but Opaque, which no model has";
  EXPECT_NO_THROW(verify(graph));
  EXPECT_EQ(to_text(graph, {.types = false}), kEveryOp);
  EXPECT_EQ(to_text(parse_graph(to_text(graph))), to_text(graph));
}

TEST(Text, GivesEachKindItsOwnName) {
  const auto check = [](const auto& kinds, auto op) {
    for (size_t kind = 0; kind < kinds.size(); ++kind) {
      op.kind = static_cast<decltype(op.kind)>(kind);
      EXPECT_EQ(std::get<decltype(op)>(make_op(op_name(op)).value()).kind, op.kind) << kinds[kind];
    }
  };
  check(ops::Unary::kinds, ops::Unary{});
  check(ops::Binary::kinds, ops::Binary{});
  check(ops::Reduce::kinds, ops::Reduce{});
  EXPECT_EQ(op_name(ops::Unary{ops::Unary::Kind::hard_swish}), "hard_swish");
  EXPECT_EQ(op_name(ops::Binary{ops::Binary::Kind::shift_right}), "shift_right");
}

TEST(Text, KeepsOddNames) {
  using namespace std::string_literals;
  for (const std::string& name : {"input"s, "output"s, "const"s, "from"s, "min"s, "_"s, "7"s, "-1"s, "a b"s, "a:0"s,
                                  "#"s, "?"s, "\"\\"s, "two\nlines\r"s, "nul\0byte"s, "模型"s, "\xff"s, "(literal)"s}) {
    for (const bool is_input : {true, false}) {
      Graph graph;
      Value* x = graph.add_input(is_input ? name : "x", {DType::float32, {Dim::symbol(name)}});
      graph.set_origin({name, name}, is_input ? "y" : name);
      Value* two = graph.add_constant(Tensor::from<float>({}, {2}), "two");
      graph.add_output({name, build::binary(graph, ops::Binary::Kind::mul, x, two), {}});

      const Graph read = parse_graph(to_text(graph));
      EXPECT_EQ((is_input ? read.inputs().front() : read.nodes().front()->output())->name, name);
      EXPECT_EQ(read.inputs().front()->shape().front().symbol_name(), name);
      EXPECT_EQ(read.nodes().front()->sources, std::vector(2, name));
      EXPECT_EQ(read.outputs().front().name, name);
    }
  }
}

TEST(Text, KeepsEveryBitOfAConstant) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (size_t index = 0; index < kDTypeNames.size(); ++index) {
    const Tensor tensor = tensor_from_doubles(static_cast<DType>(index), {2, 4},
                                              {-0.0, 0.1, 100, -3, 1e-42, 6e-8, kInfinity, -kInfinity});
    Graph graph;
    graph.add_output({"c", graph.add_constant(tensor, "c"), {}});
    EXPECT_TRUE(identical(parse_graph(to_text(graph)).outputs().front().value->constant, tensor)) << to_text(graph);
  }
}

TEST(Text, AllowsCommentsCrLfAndOtherNumbersForItsOwnSymbols) {
  const Graph graph =
      parse_graph("# start\r\n\r\ninput n: int64[1]  # how many\r\ny: float32[?7] = random_normal(n)\r\noutput y");
  EXPECT_EQ(to_text(graph), "input n: int64[1]\ny: float32[?0] = random_normal(n)\noutput y\n");
}

TEST(Text, SaysWhereAndWhyItCannotBeRead) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"y = if(x)", "it has 0 bodies; expected 2"},
      {"y = spin(x)", "there is no op called spin"},
      {"y = relu(z)", "z is not defined"},
      {"x = relu(x)", "the name x is used twice"},
      {"y = relu(x", "found ''; expected ','"},
      {"y = relu(x) axis=1", "relu has no attribute axis"},
      {"y = softmax(x) axis=one", "found 'one'; expected a number"},
      {"y = softmax(x) log=maybe", "found 'maybe'; expected one of false, true"},
      {"y: float32[3] = relu(x)", "y is marked float32[3]; its op gives float32[2]"},
      {"y, z = relu(x)", "relu has 1 outputs, not 2"},
      {"input y: float31[2]", "found 'float31'; expected an element type"},
      {"input y: float32[2] x", "found 'x'; expected the end of the line"},
      {"input y: float32[root(4,2)]", "found 'root'; expected div, min, max or broadcast"},
      {"input \"y: float32[2]", "found ''; expected '\"'"},
      {"input \"\\q\": float32[2]", "found '\\q\":'; expected \\x"},
      {"const c: int8[1] = [300]", "found '300'; expected a number"},
      {"const c: int8[3] = [1,2]", "2 values do not fill the shape [3]"},
      {"const c: int8[n] = [1]", "a constant's shape must be fixed"},
      {"const c: int8[9] = ...", "the constant's values were left out"},
      {"return x", "found 'return'; expected input, const, output or a node"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_model, "line 2: " + message, [text = line] {
      parse_graph("input x: float32[2]\n" + text);
    })) << line;
  }
}

TEST(Text, HasLimits) {
  const auto repeated = [](std::string_view part, int count) {
    std::string text;
    for (int i = 0; i < count; ++i) text += part;
    return text;
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {repeated("y = if()\n{\n", 10'000), "its bodies are nested more than 64 deep"},
      {"input x: int8[" + repeated("min(1,", 10'000), "a size is nested more than 64 deep"},
      {"input x: int8[" + repeated("n", 4097) + "]", "a size has a name of 4097 bytes"},
      {"const c: int8[1" + repeated(",1", 100) + "] = [0]", "101 dimensions"},
      {"const c: int4[1000000,1000] = [0]", "lone values fill more than"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_TRUE(fails_with(ErrorCode::limit, message, [&given = text] { parse_graph(given); }));
  }
}

TEST(Text, RefusesOrReadsATruncatedText) {
  for (size_t length = 0; length < kEveryOp.size(); length += 3) {
    try {
      verify(parse_graph(kEveryOp.substr(0, length)));
    } catch (const Error& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with("line ")) << error.what();
    }
  }
}

}  // namespace
}  // namespace offramp
