#include "cpu/chain.h"

#include "cpu/epilogue.h"
#include "cpu/traits.h"
#include "cpu/walk.h"
#include "kernels/vector.h"

namespace offramp::cpu {
namespace {

constexpr int64_t kPieceFloats = 2048;

std::optional<kernels::Function> as_function(ops::Unary::Kind kind) {
  switch (kind) {
    case ops::Unary::Kind::abs: return kernels::Function::abs;
    case ops::Unary::Kind::neg: return kernels::Function::neg;
    case ops::Unary::Kind::ceil: return kernels::Function::ceil;
    case ops::Unary::Kind::floor: return kernels::Function::floor;
    case ops::Unary::Kind::round: return kernels::Function::round;
    case ops::Unary::Kind::reciprocal: return kernels::Function::reciprocal;
    case ops::Unary::Kind::sqrt: return kernels::Function::sqrt;
    case ops::Unary::Kind::log: return kernels::Function::log;
    case ops::Unary::Kind::sin: return kernels::Function::sin;
    case ops::Unary::Kind::cos: return kernels::Function::cos;
    case ops::Unary::Kind::softplus: return kernels::Function::softplus;
    default: return std::nullopt;
  }
}

std::optional<kernels::Arithmetic> as_arithmetic(ops::Binary::Kind kind) {
  switch (kind) {
    case ops::Binary::Kind::add: return kernels::Arithmetic::add;
    case ops::Binary::Kind::sub: return kernels::Arithmetic::sub;
    case ops::Binary::Kind::mul: return kernels::Arithmetic::mul;
    case ops::Binary::Kind::div: return kernels::Arithmetic::div;
    case ops::Binary::Kind::min: return kernels::Arithmetic::min;
    case ops::Binary::Kind::max: return kernels::Arithmetic::max;
    case ops::Binary::Kind::prelu: return kernels::Arithmetic::prelu;
    default: return std::nullopt;
  }
}

/// One of the first three is set. The operands are places among a Walk's tensors: the inputs, and then the output.
struct VectorLoop {
  std::optional<kernels::Activation> activation;
  std::optional<kernels::Function> function;
  std::optional<kernels::Arithmetic> arithmetic;
  size_t a = 0;
  size_t b = 0;
};

VectorLoop loop_of(const Op& op, size_t a, size_t b) {
  if (const auto* unary = std::get_if<ops::Unary>(&op)) return {as_activation(*unary), as_function(unary->kind), {}, a};
  if (const auto* binary = std::get_if<ops::Binary>(&op)) return {{}, {}, as_arithmetic(binary->kind), a, b};
  return {};
}

struct Chain {
  const kernels::VectorKernels& vector;
  std::vector<VectorLoop> loops;
  size_t output;

  void run_loop(const VectorLoop& loop, const Block& piece, const Call& call) const {
    const auto rows_of = [&](size_t i) {
      const float* data = i == output ? call.output<float>() : call.input<float>(i);
      return kernels::Rows{data + piece.start[i], piece.rows.strides[i], piece.columns.strides[i] == 0};
    };
    const kernels::Rows a = rows_of(loop.a);
    float* y = call.output<float>() + piece.start[output];
    const int64_t stride = piece.rows.strides[output];
    const int64_t columns = piece.columns.size;
    if (loop.arithmetic)
      return vector.combine(*loop.arithmetic, a, rows_of(loop.b), y, stride, piece.rows.size, columns);
    const int64_t together = a.stride == columns && stride == columns ? piece.rows.size : 1;
    for (int64_t row = 0; row < piece.rows.size; row += together) {
      const float* x = a.data + row * a.stride;
      if (loop.activation) vector.activate(*loop.activation, x, y + row * stride, together * columns);
      if (loop.function) vector.map(*loop.function, x, y + row * stride, together * columns);
    }
  }

  void run_block(const Block& block, const Call& call) const {
    if (loops.size() == 1) return run_loop(loops[0], block, call);
    const int64_t height = std::max<int64_t>(kPieceFloats / block.columns.size, 1);
    Block piece = block;
    for (int64_t row = 0; row < block.rows.size; row += height) {
      for (int64_t column = 0; column < block.columns.size; column += kPieceFloats) {
        for (size_t i = 0; i <= output; ++i) piece.start[i] = block.offset(i, row, column);
        piece.rows.size = std::min(height, block.rows.size - row);
        piece.columns.size = std::min(kPieceFloats, block.columns.size - column);
        for (const VectorLoop& loop : loops) run_loop(loop, piece, call);
      }
    }
  }
};

}  // namespace

bool can_chain(const Op& op) {
  const VectorLoop loop = loop_of(op, 0, 0);
  return loop.activation || loop.function || loop.arithmetic;
}

Kernel prepare_chain(const Op& first, std::span<const Link> links, const Signature& signature) {
  static_assert(kMostChainInputs < std::tuple_size_v<Offsets>);
  const Slot& output = signature.outputs[0];
  Chain chain{signature.kernels.vector, {loop_of(first, 0, 1)}, signature.inputs.size()};
  const size_t first_inputs = chain.loops[0].arithmetic ? 2 : 1;
  size_t next = first_inputs;
  for (const Link& link : links) {
    chain.loops.push_back(link.second ? loop_of(link.op, next, chain.output) : loop_of(link.op, chain.output, next));
    if (chain.loops.back().arithmetic) ++next;
  }

  std::vector<Ints> strides;
  strides.reserve(signature.inputs.size() + 1);
  for (const Slot& input : signature.inputs) strides.push_back(input.broadcast_strides(output.rank()));
  strides.push_back(output.strides());
  const auto run = [chain, walk = Walk(output.shape, strides)](const Call& call) {
    const auto cost = static_cast<int64_t>(chain.loops.size()) + (chain.loops[0].activation ? 1 : 0);
    walk.run(call.pool, cost, [&](const Block& block) { chain.run_block(block, call); });
  };
  Kernel kernel{.name = links.empty() ? "vector float32" : "chain float32", .run = run};
  // A later link's input is read after the output has been written.
  kernel.may_overwrite = inputs_like_output(signature);
  std::erase_if(kernel.may_overwrite, [&](size_t input) { return input >= first_inputs; });
  return kernel;
}

}  // namespace offramp::cpu
