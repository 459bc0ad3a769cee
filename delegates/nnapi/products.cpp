#include "nnapi/emitters.h"

namespace offramp::delegate::nnapi {
namespace {

/// A batch is multiplied matrix by matrix where there is no BATCH_MATMUL. Beyond this many, the CPU does better.
constexpr int64_t kMostUnrolled = 64;

/// x[M, K] times weights[N, K].
Tensor dense(Network& network, const Tensor& x, const Tensor& weights, const Tensor& bias, const Tensor& like) {
  const int64_t units = weights.shape[0];
  const int64_t depth = weights.shape[1];
  const int64_t rows = x.size() / depth;
  if (is_per_channel(weights)) {
    // Only convolutions take such weights.
    std::vector<Argument> arguments = product_arguments(network, viewed(x, {1, rows, 1, depth}),
                                                        viewed(weights, {units, 1, 1, depth}), 0, bias, like);
    arguments.insert(arguments.end(), {0, 0, 0, 0, 1, 1, abi::Activation::none});
    return viewed(network.add(CONV_2D, std::move(arguments), like.like({1, rows, 1, units})), {rows, units});
  }
  std::vector<Argument> arguments = product_arguments(network, viewed(x, {rows, depth}), weights, 0, bias, like);
  arguments.emplace_back(abi::Activation::none);
  return network.add(FULLY_CONNECTED, std::move(arguments), like.like({rows, units}));
}

/// b as [..., N, K].
Tensor as_weights(Network& network, const Tensor& b, bool is_transposed) {
  if (is_transposed) return b;
  Ints order(b.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.rbegin()[0], order.rbegin()[1]);
  return permuted(network, b, order);
}

/// x as [batch, rows, columns], with a matrix for each of the output's.
Tensor batched(Network& network, const Tensor& x, const Tensor& output) {
  Ints shape = output.shape;
  std::copy(x.shape.end() - 2, x.shape.end(), shape.end() - 2);
  return viewed(expanded(network, x, shape),
                {count_of(shape, 0, output.rank() - 2), x.shape.end()[-2], x.shape.back()});
}

/// The matrix of x that the output's matrix `index` is made from.
Tensor matrix_for(Network& network, const Tensor& x, const Tensor& output, int64_t index) {
  const Ints shape = with_rank(x.shape, output.rank());
  const Ints matrix(shape.end() - 2, shape.end());
  int64_t place = 0;
  int64_t count = 1;
  for (int64_t axis = output.rank() - 3; axis >= 0; --axis) {
    place += index % output.shape[axis] % shape[axis] * count;
    count *= shape[axis];
    index /= output.shape[axis];
  }
  if (!x.data) {
    return sliced(network, viewed(x, {count * matrix[0], matrix[1]}), {place * matrix[0], 0}, {1, 1}, matrix);
  }
  return block_of(x, matrix, place);
}

Tensor unrolled_product(Network& network, const Node& node) {
  const Tensor& output = node.output();
  const int64_t count = count_of(output.shape, 0, output.rank() - 2);
  require(count <= kMostUnrolled, "there are too many matrices to multiply one by one, without BATCH_MATMUL");
  const Tensor weights = as_weights(network, node.input(1), node.flag("transpose_b"));
  std::vector<Tensor> parts(count);
  for (int64_t i = 0; i < count; ++i) {
    const Tensor rows = matrix_for(network, node.input(0), output, i);
    parts[i] = dense(network, rows, matrix_for(network, weights, output, i), node.input(2), output);
  }
  return joined(network, parts, 0);
}

Tensor emit_matmul(Network& network, const Node& node) {
  const Tensor& a = node.input(0);
  const Tensor& b = node.input(1);
  const Tensor& bias = node.input(2);
  const Tensor& output = node.output();
  if (count_of(b.shape, 0, b.rank() - 2) == 1 && a.dtype != DType::int32) {
    Tensor matrix = viewed(b, {b.shape.end() - 2, b.shape.end()});
    matrix.axis -= b.rank() - 2;
    return dense(network, a, as_weights(network, matrix, node.flag("transpose_b")), bias, output);
  }

  require(!is_per_channel(b), "a batch of matrices may have only one scale");
  const bool all_signed = a.dtype == DType::int8 && b.dtype == a.dtype && output.dtype == a.dtype;
  const bool has_operation = network.level() >= kLevel6 && (!a.is_quantised() || (all_signed && !bias));
  if (!has_operation) return unrolled_product(network, node);
  const Tensor left = batched(network, a, output);
  const Tensor right = batched(network, b, output);
  const Tensor result = network.add(BATCH_MATMUL, {left, right, false, node.flag("transpose_b")},
                                    output.like({left.shape[0], left.shape[1], output.shape.back()}));
  return bias ? network.add(ADD, {result, bias, abi::Activation::none}, result) : result;
}

}  // namespace

std::vector<Argument> product_arguments(Network& network, const Tensor& x, const Tensor& weights, int64_t axis,
                                        const Tensor& bias, const Tensor& output) {
  require(x.dtype == output.dtype, "the output has another type than the input");
  const Ints channels{weights.shape[axis]};
  if (!x.is_quantised()) {
    require(weights.dtype == x.dtype && (!bias || bias.dtype == x.dtype),
            "the weights have another type than the input");
    return {x, weights, bias ? bias : filled(x.like(channels), 0)};
  }

  require(weights.is_quantised(), "the input is quantised and the weights are not");
  require(!bias || (bias.data && bias.dtype == DType::int32), "a quantised bias is not a constant int32");
  Tensor sums = bias ? bias : filled(Tensor{-1, DType::int32, channels}, 0);
  sums.scales.clear();
  sums.zero_points.clear();
  if (is_per_channel(weights)) {
    require(weights.axis == axis, "the weights' scales are not for the output's channels");
    return {x, with_signedness(weights, DType::int8), sums};
  }
  sums.scales = {x.scales[0] * weights.scales[0]};
  sums.zero_points = {0};
  if (output.scales[0] <= sums.scales[0]) network.require_level(29, "an output with a finer scale than its sums");
  const Tensor matching = with_signedness(weights, x.dtype);
  require(matching.dtype == x.dtype, "the weights have another type than the input");
  return {x, matching, sums};
}

Emitters product_emitters() { return {{"matmul", emit_matmul}}; }

}  // namespace offramp::delegate::nnapi
