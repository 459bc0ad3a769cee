#include "runtime/interface.h"

#include "runtime/sequences.h"
#include "support/errors.h"

namespace offramp {
namespace {

std::vector<Tensor> bound(const std::vector<NamedTensor>& given) {
  const Program program = freeze(parse_graph("input ids: int64[1,length]\ninput mask: bool[length]\noutput ids"));
  const Interface interface("main", program, {{"ids"}, {.name = "mask", .alias = "valid"}}, {{"ids"}});
  std::vector<Tensor> tensors = interface.bind(given, {});
  interface.check_sizes(tensors);
  return tensors;
}

testing::AssertionResult refused(std::string_view message, const std::vector<NamedTensor>& given) {
  return test::fails_with(ErrorCode::invalid_input, message, [&] { bound(given); });
}

TEST(MatchInputs, TakesAnyOrderAndAliases) {
  const std::vector<NamedTensor> given{{"valid", {DType::boolean, {3}}}, {"ids", {DType::int64, {1, 3}}}};
  const std::vector<Tensor> tensors = bound(given);
  EXPECT_EQ(tensors[0].data(), given[1].tensor.data());
  EXPECT_EQ(tensors[1].data(), given[0].tensor.data());
}

TEST(MatchInputs, SaysWhatWasFoundAndWhatWasExpected) {
  const NamedTensor ids{"ids", {DType::int64, {1, 3}}};
  const NamedTensor mask{"mask", {DType::boolean, {3}}};
  EXPECT_TRUE(refused("mask is missing; the model expects ids: int64[1,length], mask: bool[length]", {ids}));
  EXPECT_TRUE(refused("mask is missing", {ids, {"mask", {}}}));
  EXPECT_TRUE(refused("no input other; it expects ids:", {ids, mask, {"other", mask.tensor}}));
  EXPECT_TRUE(refused("ids is given twice", {ids, mask, ids}));
  EXPECT_TRUE(refused("ids is int32[1,3]; expected int64[1,length]", {{"ids", {DType::int32, {1, 3}}}, mask}));
  EXPECT_TRUE(refused("ids is int64[2,3]; expected", {{"ids", {DType::int64, {2, 3}}}, mask}));
  EXPECT_TRUE(refused("ids is int64[3]; expected", {{"ids", {DType::int64, {3}}}, mask}));
  EXPECT_TRUE(refused("where length is 3 as in the input ids", {ids, {"mask", {DType::boolean, {4}}}}));
}

TEST(State, HasALimit) {
  const Program program = freeze(parse_graph("input x: float32[1]\noutput y = x"));
  const auto open = [&](size_t links) { Interface("main", program, {{"x"}}, {{"y"}}, {links, Feedback{"y", "x"}}); };
  open(4096);
  EXPECT_TRUE(test::fails_with(ErrorCode::limit, "the most is 4096", [&] { open(4097); }));
}

TEST(Sequences, RefuseATableThatDoesNotFitTheirElements) {
  const auto unpack = [](const Ints& row) {
    return unpack_sequence({Tensor(DType::float32, {6}), Tensor::from({1, std::ssize(row)}, row)});
  };
  EXPECT_EQ(unpack({2, 2, 3, 1, 1, 1, 1, 1, 1})[0].shape(), (Ints{2, 3}));
  for (const Ints& row :
       {Ints{2, 2, 4, 1, 1, 1, 1, 1, 1}, {9, 1, 1, 1, 1, 1, 1, 1, 1}, {-1, 1, 1, 1, 1, 1, 1, 1, 1}, {1, 6}}) {
    EXPECT_TRUE(test::fails_with(ErrorCode::invalid_model, "malformed", [&] { unpack(row); }));
  }
}

TEST(DescribeOutputs, PrefersTheModelsNamesForDynamicSizes) {
  Graph graph;
  Value* x = graph.add_input("x", {DType::float32, {Dim::symbol("n"), 3}});
  Value* y = graph.add(ops::Concat{0}, {x, x});
  graph.add_output({"named", y, {"rows", "columns"}});
  graph.add_output({"plain", y, {}});
  const std::vector<TensorInfo> outputs =
      Interface("main", freeze(graph), {{"x"}}, {{"named"}, {"plain"}}).entry().outputs;
  EXPECT_EQ(outputs[0].shape, (std::vector<Dimension>{"rows", 3}));
  EXPECT_EQ(outputs[1].shape, (std::vector<Dimension>{"2*n", 3}));
}

}  // namespace
}  // namespace offramp
