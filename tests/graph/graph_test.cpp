#include "graph/graph.h"

#include <fmt/core.h>

#include "graph/build.h"
#include "graph/text.h"
#include "support/errors.h"

namespace offramp {
namespace {

using test::fails_with;
using Unary = ops::Unary::Kind;

bool is(const Node& node, std::string_view name) { return op_name(node.op) == name; }

TEST(Graph, FoldsAsItAddsButNeverRandomNumbers) {
  Graph graph(
      [](const Op&, Operands, const std::vector<Operand>&) { return std::vector{Tensor::from<float>({}, {7})}; });
  Value* x = graph.add_input("x", {DType::float32, {3}});
  EXPECT_EQ(build::unary(graph, Unary::exp, build::scalar(graph, DType::float32, 1))->scalar(), 7);
  EXPECT_EQ(graph.add(ops::Shape{{0}, {Dim::symbol("d0")}}, {x})->scalar(), 3);
  EXPECT_TRUE(graph.nodes().empty());
  EXPECT_FALSE(build::unary(graph, Unary::exp, x)->constant);
  EXPECT_FALSE(graph.add(ops::Random{}, {build::ints(graph, {})})->constant);
}

TEST(Graph, RefusesBadInputs) {
  Graph graph;
  graph.add_input("x", {});
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, "x is used twice", [&] { graph.add_input("x", {}); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, "no name", [&] { graph.add_input("", {}); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, "has the size -1", [&] {
    graph.add_input("y", {DType::int8, {-1}});
  }));
  EXPECT_TRUE(fails_with(ErrorCode::limit, "33 dimensions", [&] { graph.add_input("y", {DType::int8, Dims(33, 1)}); }));
}

// These take gigabytes, so only `make huge` runs them.
TEST(DISABLED_Huge, AGraphHasAtMostSixteenMillionTensors) {
  Graph graph;
  const Tensor one = Tensor::from<float>({}, {1});
  for (int i = 0; i < 16'000'000; ++i) graph.add_constant(one);
  EXPECT_TRUE(fails_with(ErrorCode::limit, "more than 16000000 tensors", [&] { graph.add_constant(one); }));
}

TEST(DISABLED_Huge, ATextHasAtMostAMillionNodes) {
  std::string text = "input t0: float32[]\n";
  for (int i = 0; i <= 1'000'000; ++i) text += fmt::format("t{} = exp(t{})\n", i + 1, i);
  EXPECT_TRUE(fails_with(ErrorCode::limit, "line 1000002: the text has more than", [&] { parse_graph(text); }));
}

TEST(Rewrite, HandsOnTheNameAndTheSourcesAndDropsWhatDies) {
  Graph graph = parse_graph(R"(
    input x: float32[2]
    const c: float32[2] = [1,2]
    a = add(x, c) from A
    b = sigmoid(a) from B
    unused = exp(b)
    y = tanh(b) from Y
    output y)");
  const Value* constant = graph.nodes().front()->input(1);
  EXPECT_TRUE(graph.rewrite([&](Node& node) {
    build::unary(graph, Unary::cos, node.input(0));
    return is(node, "sigmoid") ? build::unary(graph, Unary::sin, graph.inputs().front()) : nullptr;
  }));
  EXPECT_NO_THROW(verify(graph));
  EXPECT_EQ(to_text(graph, {.types = false}),
            "input x: float32[2]\nb = sin(x) from A, B\ny = tanh(b) from Y\noutput y\n");
  EXPECT_FALSE(constant->constant);
  EXPECT_FALSE(graph.rewrite([](Node&) { return nullptr; }));
}

TEST(Rewrite, BoundsTheSourcesOfALongChain) {
  Graph graph;
  Value* x = graph.add_input("x", {});
  for (int i = 0; i < 100; ++i) {
    graph.set_origin({std::to_string(i)}, "relu");
    x = build::unary(graph, Unary::relu, x);
  }
  graph.add_output({"y", x, {}});
  graph.rewrite([](Node& node) { return node.input(0)->producer ? node.input(0) : nullptr; });
  ASSERT_EQ(graph.nodes().size(), 1);
  EXPECT_EQ(graph.nodes().front()->sources.size(), 64);
  EXPECT_EQ(graph.nodes().front()->sources.back(), "63");
}

const std::string kDataDependent = R"(
  input x: float32[4]
  input size: int64[1]
  a = reshape(x, size)
  b = concat(a, a)
  y = relu(b)
  output y)";

TEST(Rewrite, BringsLaterTypesUpToDate) {
  Graph graph = parse_graph(kDataDependent);
  EXPECT_EQ(to_string(graph.outputs().front().value->type), "float32[2*?0]");
  graph.rewrite([](Node& node) { return is(node, "reshape") ? node.input(0) : nullptr; });
  EXPECT_EQ(to_string(graph.outputs().front().value->type), "float32[8]");
}

TEST(Rewrite, CannotExpressASizeBeforeItArises) {
  Graph graph = parse_graph(kDataDependent);
  std::vector<bool> expressible;
  graph.rewrite([&](Node& node) {
    expressible.push_back(graph.can_express(node.output()->shape()));
    return nullptr;
  });
  EXPECT_EQ(expressible, (std::vector{false, true, true}));
  EXPECT_FALSE(graph.can_express({Dim::symbol("other")}));
  EXPECT_FALSE(graph.can_express({Dim::unknown()}));
}

TEST(Rewrite, NamesTheNodeAtFault) {
  Graph graph = parse_graph("input x: int64[2]\n y = neg(x) from Neg_3\n output y");
  EXPECT_TRUE(fails_with(ErrorCode::unsupported, "node Neg_3: it does not take int64", [&] {
    graph.rewrite([&](Node& node) { return build::unary(graph, Unary::exp, node.input(0)); });
  }));
}

TEST(Graph, ShortensNamesOnceTheirHoldersAreDead) {
  Graph graph = parse_graph("input x: float32[2]\n a = neg(x)\n y = abs(a)\n output y");
  graph.rewrite([&](Node& node) {
    return is(node, "neg") ? build::unary(graph, Unary::exp, build::unary(graph, Unary::sin, node.input(0))) : nullptr;
  });
  graph.rewrite([](Node& node) { return is(node, "exp") ? node.input(0) : nullptr; });
  EXPECT_EQ(graph.nodes().front()->output()->name, "a.1");
  graph.shorten_names();
  EXPECT_EQ(to_text(graph, {.types = false}), "input x: float32[2]\na = sin(x)\ny = abs(a)\noutput y\n");
}

TEST(Verify, FindsEachKindOfDamage) {
  using Damage = void (*)(Node & first, Node & second);
  const std::vector<std::pair<std::string, Damage>> cases{
      {"b is used before it is defined", [](Node& a, Node& b) { a.inputs[0] = b.output(); }},
      {"the name a is used twice", [](Node&, Node& b) { b.output()->name = "a"; }},
      {"a counts 2 uses, and has 1", [](Node& a, Node&) { ++a.output()->uses; }},
      {"b is marked int8[n]; its op gives float32[n]", [](Node&, Node& b) { b.output()->type.dtype = DType::int8; }},
      {"a is marked float32[2]", [](Node& a, Node&) { a.output()->type.shape = {2}; }},
      {"a is dead", [](Node& a, Node&) { a.dead = true; }},
      {"b names another producer", [](Node& a, Node& b) { b.output()->producer = &a; }},
      {"b has 2 outputs", [](Node& a, Node& b) { b.outputs.push_back(a.output()); }},
  };
  for (const auto& [message, damage] : cases) {
    const Graph graph = parse_graph("input x: float32[n]\n a = neg(x)\n b = abs(a)\n output b");
    damage(*graph.nodes()[0], *graph.nodes()[1]);
    EXPECT_TRUE(fails_with(ErrorCode::invalid_model, message, [&] { verify(graph); }));
  }
}

}  // namespace
}  // namespace offramp
