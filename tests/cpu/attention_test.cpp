#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/elements.h"
#include "cpu/evaluate.h"
#include "cpu/prepare.h"
#include "kernels/reproducible.h"
#include "support/run_op.h"
#include "support/tensors.h"

namespace offramp {
namespace {

using test::close;
using test::kInfinity;
using test::random_tensor;
using test::run_op;

constexpr float kLowestScore = std::numeric_limits<float>::lowest();

Tensor plain_attention(const ops::Attention& op, const std::vector<Tensor>& inputs, const Ints& shape) {
  std::vector<std::vector<double>> values(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) values[i] = inputs[i] ? to_doubles(inputs[i]) : std::vector<double>();
  const auto at = [&](size_t input, int64_t a, int64_t b, int64_t c, int64_t d) {
    const int64_t* sizes = inputs[input].shape().data();
    return values[input].data() + ((a % sizes[0] * sizes[1] + b % sizes[1]) * sizes[2] + c % sizes[2]) * sizes[3] +
           d % sizes[3];
  };
  const int64_t keys = inputs[1].shape()[1];
  std::vector<double> output(element_count(shape));
  for (int64_t row = 0; row * shape[3] < output.size(); ++row) {
    const int64_t sample = row / shape[2] / shape[1];
    const int64_t i = row / shape[2] % shape[1];
    const int64_t head = row % shape[2];
    const double* query = at(0, sample, i, head, 0);
    std::vector<double> scores(keys);
    for (int64_t j = 0; j < keys; ++j) {
      scores[j] = op.scale * std::inner_product(query, query + inputs[0].shape()[3], at(1, sample, j, head, 0), 0.0);
      if (inputs[3]) scores[j] += *at(3, sample, head, i, j);
      if (inputs[4] && *at(4, sample, head, i, j) == 0) scores[j] = op.fill;
    }
    const double top = keys > 0 ? *std::ranges::max_element(scores) : 0;
    double sum = 0;
    for (double& score : scores) sum += score = std::exp(score - top);
    for (int64_t j = 0; j < keys; ++j) {
      const double weight = op.nan_to_zero && std::isnan(sum) ? 0 : scores[j] / sum;
      const double* value = at(2, sample, j, head, 0);
      for (int64_t d = 0; d < shape[3]; ++d) output[row * shape[3] + d] += weight * value[d];
    }
  }
  return tensor_from_doubles(DType::float32, shape, output);
}

std::vector<Tensor> attention_inputs(const std::vector<Ints>& shapes) {
  std::vector<Tensor> inputs(5);
  for (size_t i = 0; i < shapes.size(); ++i) inputs[i] = random_tensor(shapes[i], i);
  return inputs;
}

void check_attention_of(const ops::Attention& op, const std::vector<Tensor>& inputs, const Ints& output) {
  EXPECT_TRUE(close(run_op(op, inputs)[0], plain_attention(op, inputs, output))) << to_string(output);
}

void check_attention(const ops::Attention& op, const std::vector<Ints>& shapes, const Ints& output,
                     const Tensor& mask = {}) {
  std::vector<Tensor> inputs = attention_inputs(shapes);
  inputs[4] = mask;
  check_attention_of(op, inputs, output);
}

/// [1, 1, queries, keys]
template <class Element>
Tensor score_table(DType dtype, int64_t queries, int64_t keys, const Element& element) {
  std::vector<double> values(queries * keys);
  for (int64_t i = 0; i < queries * keys; ++i) values[i] = element(i / keys, i % keys);
  return tensor_from_doubles(dtype, {1, 1, queries, keys}, values);
}

Tensor with_element(const Tensor& tensor, size_t index, double value) {
  std::vector<double> values = to_doubles(tensor);
  values[index] = value;
  return tensor_from_doubles(tensor.dtype(), tensor.shape(), values);
}

TEST(Attention, CoversTilesAndPanels) {
  check_attention({0.3}, {{2, 53, 2, 9}, {2, 67, 2, 9}, {2, 67, 2, 5}}, {2, 53, 2, 5});
  check_attention({-3}, {{1, 70, 1, 4}, {1, 200, 1, 4}, {1, 200, 1, 3}, {1, 1, 70, 200}}, {1, 70, 1, 3});
  check_attention({1}, {{1, 330, 1, 1}, {1, 3, 1, 1}, {1, 3, 1, 2}}, {1, 330, 1, 2});
  check_attention({1}, {{1, 5, 1, 17}, {1, 3, 1, 17}, {1, 3, 1, 100}}, {1, 5, 1, 100});
  check_attention({2}, {{1, 1, 3, 19}, {1, 5, 3, 19}, {1, 5, 3, 70}}, {1, 1, 3, 70});
  check_attention({1}, {{1, 6, 1, 4}, {1, 0, 1, 4}, {1, 0, 1, 3}}, {1, 6, 1, 3});
}

TEST(Attention, Broadcasts) {
  for (const int64_t n : {3, 18}) {
    check_attention({0.5}, {{2, n, 3, 6}, {2, 7, 1, 6}, {1, 7, 3, 6}, {2, 1, 1, 7}}, {2, n, 3, 6});
    check_attention({0.5}, {{1, 1, 1, 6}, {1, 7, 1, 6}, {1, 7, 1, 6}, {2, 3, n, 1}}, {2, n, 3, 6});
    const std::vector<Ints> shapes{{1, n, 1, 2}, {1, 7, 1, 2}, {1, 7, 1, 2}};
    const auto odd = [](int64_t i, int64_t j) { return (i + j) % 2; };
    check_attention({1, 0.5}, shapes, shapes[0], score_table(DType::boolean, n, 1, odd));
    check_attention({1, 0.5}, shapes, shapes[0], score_table(DType::boolean, 1, 7, odd));
  }
}

TEST(Attention, AWhollyMaskedRowIsNaNOrZeroOrEven) {
  for (const int64_t n : {3, 6}) {
    // The first query sees nothing, and the second nothing in the first tile.
    const Tensor mask =
        score_table(DType::boolean, n, 200, [](int64_t i, int64_t j) { return i == 1 ? j == 70 : j < i; });
    const std::vector<Ints> shapes{{1, n, 2, 4}, {1, 200, 2, 4}, {1, 200, 2, 4}, {1, 2, n, 200}};
    check_attention({1, -kInfinity, false}, shapes, shapes[0], mask);
    check_attention({1, -kInfinity, true}, shapes, shapes[0], mask);
    check_attention({1, kLowestScore, false}, shapes, shapes[0], mask);
  }
}

TEST(Attention, SkipsHiddenKeysOnlyWhereThatChangesNothing) {
  const std::vector<Ints> shapes{{1, 9, 1, 2}, {1, 200, 1, 2}, {1, 200, 1, 2}};
  const auto sees = [](int64_t i, int64_t j) { return j < 100 - 3 * i; };
  for (const int64_t rows : {1, 9}) {
    for (const size_t input : {3, 4}) {
      std::vector<Tensor> inputs = attention_inputs(shapes);
      inputs[input] = input == 4 ? score_table(DType::boolean, rows, 200, sees)
                                 : score_table(DType::float32, rows, 200,
                                               [&](int64_t i, int64_t j) { return sees(i, j) ? 0 : kLowestScore; });
      check_attention_of({1, -kInfinity}, inputs, shapes[0]);
      check_attention_of({1, -1}, inputs, shapes[0]);
      for (const size_t spoilt : {1, 2}) {
        std::vector<Tensor> others = inputs;
        others[spoilt] = with_element(inputs[spoilt], 399, NAN);
        check_attention_of({1, -kInfinity, false}, others, shapes[0]);
        check_attention_of({1, -kInfinity, true}, others, shapes[0]);
      }
    }
  }
}

TEST(Attention, CanGiveTheSameBitsOnEveryInstructionSet) {
  for (const int64_t queries : {2, 21}) {
    std::vector<Tensor> inputs = attention_inputs({{1, queries, 1, 19}, {1, 140, 1, 19}, {1, 140, 1, 5}});
    inputs[3] = score_table(DType::float32, queries, 140, [](int64_t i, int64_t j) { return j < 7 * i ? 0.1 : -2e30; });
    const auto run = [&](const kernels::Table& table) {
      cpu::Memo memo;
      cpu::Signature signature{{}, {{true, DType::float32, {1, queries, 1, 5}}}, kernels::reproducible(table), 1, memo};
      for (size_t i = 0; i < 4; ++i) signature.inputs.push_back({true, DType::float32, inputs[i].shape(), inputs[i]});
      return cpu::run_once(cpu::prepare(ops::Attention{0.3}, signature), signature)[0];
    };
    const Tensor expected = run(kernels::supported_tables().front());
    for (const kernels::Table& table : kernels::supported_tables()) {
      EXPECT_TRUE(identical(run(table), expected)) << table.name << ", " << queries << " queries";
    }
  }
}

}  // namespace
}  // namespace offramp
