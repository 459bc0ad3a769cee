#include "base/error.h"
#include "cpu/pace.h"
#include "cpu/prepare.h"
#include "cpu/products/gate_products.h"
#include "cpu/scratch.h"
#include "kernels/vector.h"

// Each gate has a [B, H] block of its own, so that a step is a few vector loops over whole blocks,
// however small H is.

namespace offramp::cpu {
namespace {

using Function = ops::Recurrent::Function;
using CellKind = ops::Recurrent::Kind;
using kernels::Arithmetic;
using Vectorised = kernels::Activation::Kind;

enum RecurrentInput : size_t { kProducts, kWeights, kHidden, kCell, kLengths, kExtra };

class Recurrence {
 public:
  Recurrence(const ops::Recurrent& op, const Signature& signature, Kernel& kernel)
      : op_(op),
        vector_(signature.kernels.vector),
        steps_(signature.inputs[kProducts].shape[0]),
        batch_(signature.outputs[1].shape[0]),
        hidden_(signature.outputs[1].shape[1]),
        block_(batch_ * hidden_),
        inputs_(signature.inputs.size()),
        resets_first_(op.kind == CellKind::gru && !signature.has_input(kExtra)),
        first_products_(signature, kernel, 0, resets_first_ ? 2 : op.gates()),
        scratch_(reserve_scratch(kernel, (op.gates() + 2) * block_)) {
    if (resets_first_) last_product_.emplace(signature, kernel, 2, 3);
  }

  void operator()(const Call& call) const {
    const auto* lengths = optional<int64_t>(call, kLengths);
    for (int64_t row = 0; lengths && row < batch_; ++row) {
      if (lengths[row] >= 0 && lengths[row] <= steps_) continue;
      fail(ErrorCode::invalid_input, "a sequence has the length {}; expected 0 to {}", lengths[row], steps_);
    }
    float* blocks = scratch_at(call, scratch_);
    const float* weights = first_products_.weights(call);
    Step step{.call = call,
              .last_weights = last_product_ ? last_product_->weights(call) : nullptr,
              .extra = optional<float>(call, kExtra),
              .h = start_state(call, kHidden, 1),
              .c = op_.kind == CellKind::lstm ? start_state(call, kCell, 2) : nullptr,
              .gates = blocks + 2 * block_,
              .spare = blocks + block_,
              .next_c = blocks};
    Pace pace;
    for (int64_t i = 0; i < steps_; ++i) {
      pace.add(block_ * (hidden_ + 32) + 256);
      const int64_t time = op_.reverse ? steps_ - 1 - i : i;
      step.x = call.input<float>(kProducts) + time * op_.gates() * block_;
      step.y = call.output<float>() + time * block_;
      first_products_.run(step.h, weights, step.gates, i, call.pool);
      op_.kind == CellKind::rnn ? rnn(step) : op_.kind == CellKind::gru ? gru(step) : lstm(step);
      if (!lengths) keep(step, 0, block_);
      for (int64_t row = 0; lengths && row < batch_; ++row) {
        if (time < lengths[row]) {
          keep(step, row * hidden_, hidden_);
        } else {
          std::fill_n(step.y + row * hidden_, hidden_, 0.0F);
        }
      }
    }
  }

 private:
  /// A step reads the states `h` and `c`, and writes the next ones to `y` and `next_c`.
  struct Step {
    const Call& call;
    const float* last_weights;
    const float* extra;
    float* h;
    float* c;
    float* gates;
    float* spare;
    float* next_c;
    const float* x = nullptr;
    float* y = nullptr;
  };

  template <class T>
  const T* optional(const Call& call, size_t input) const {
    return input < inputs_ ? call.input<T>(input) : nullptr;
  }

  float* start_state(const Call& call, size_t input, size_t output) const {
    auto* state = call.output<float>(output);
    const auto* given = optional<float>(call, input);
    given ? std::copy_n(given, block_, state) : std::fill_n(state, block_, 0.0F);
    return state;
  }

  static void keep(const Step& step, int64_t first, int64_t count) {
    std::copy_n(step.y + first, count, step.h + first);
    if (step.c) std::copy_n(step.next_c + first, count, step.c + first);
  }

  void combine(Arithmetic arithmetic, const float* a, const float* b, float* y) const {
    vector_.combine(arithmetic, {a, 0, false}, {b, 0, false}, y, 0, 1, block_);
  }

  /// With the rows of `b` any distance apart.
  void combine(Arithmetic arithmetic, const float* a, const float* b, int64_t stride, float* y) const {
    vector_.combine(arithmetic, {a, hidden_, false}, {b, stride, false}, y, hidden_, batch_, hidden_);
  }

  void bound(double limit, float* values) const {
    const auto most = static_cast<float>(limit);
    if (limit > 0) vector_.activate({Vectorised::clamp, -most, most}, values, values, block_);
  }

  void activate(const ops::Recurrent::Activation& activation, const float* x, float* y) const {
    const auto alpha = static_cast<float>(activation.alpha);
    const auto beta = static_cast<float>(activation.beta);
    const auto vectorised = [&](Vectorised kind) { vector_.activate({kind, alpha, beta}, x, y, block_); };
    const auto plain = [&](auto function) { std::transform(x, x + block_, y, function); };
    switch (activation.function) {
      case Function::sigmoid: return vectorised(Vectorised::sigmoid);
      case Function::tanh: return vectorised(Vectorised::tanh);
      case Function::leaky_relu: return vectorised(Vectorised::leaky_relu);
      case Function::hard_sigmoid: return vectorised(Vectorised::hard_sigmoid);
      case Function::elu: return vectorised(Vectorised::elu);
      case Function::clamp: return vectorised(Vectorised::clamp);
      case Function::relu: return vector_.activate({Vectorised::clamp, 0, INFINITY}, x, y, block_);
      case Function::softplus: return vector_.map(kernels::Function::softplus, x, y, block_);
      case Function::affine: return plain([=](float v) { return alpha * v + beta; });
      case Function::thresholded_relu: return plain([=](float v) { return v > alpha ? v : 0.0F; });
      case Function::scaled_tanh: return plain([=](float v) { return alpha * std::tanh(beta * v); });
      case Function::softsign: return plain([](float v) { return v / (1 + std::abs(v)); });
    }
  }

  /// Adds the input's part to a gate's block, activates it there, and returns it.
  float* open(const Step& step, int64_t gate, const ops::Recurrent::Activation& activation) const {
    float* values = step.gates + gate * block_;
    combine(Arithmetic::add, values, step.x + gate * hidden_, op_.gates() * hidden_, values);
    bound(op_.clip, values);
    activate(activation, values, values);
    return values;
  }

  /// y = a + share * (b - a)
  void mix(const Step& step, const float* a, const float* b, const float* share, float* y) const {
    combine(Arithmetic::sub, b, a, step.spare);
    combine(Arithmetic::mul, step.spare, share, step.spare);
    combine(Arithmetic::add, step.spare, a, y);
  }

  void rnn(const Step& step) const { std::copy_n(open(step, 0, op_.candidate), block_, step.y); }

  void gru(const Step& step) const {
    const float* update = open(step, 0, op_.gate);
    const float* reset = open(step, 1, op_.gate);
    if (last_product_) {
      combine(Arithmetic::mul, reset, step.h, step.spare);
      last_product_->run(step.spare, step.last_weights, step.gates + 2 * block_, 0, step.call.pool);
    } else {
      float* product = step.gates + 2 * block_;
      combine(Arithmetic::add, product, step.extra, 0, product);
      combine(Arithmetic::mul, product, reset, product);
    }
    mix(step, open(step, 2, op_.candidate), step.h, update, step.y);
  }

  void lstm(const Step& step) const {
    const auto open_peeping = [&](int64_t gate, const float* cell) {
      if (step.extra) {
        combine(Arithmetic::mul, cell, step.extra + gate * hidden_, 0, step.spare);
        combine(Arithmetic::add, step.gates + gate * block_, step.spare, step.gates + gate * block_);
      }
      return open(step, gate, op_.gate);
    };
    const float* input = open_peeping(0, step.c);
    float* candidate = open(step, 3, op_.candidate);
    if (op_.coupled) {
      mix(step, step.c, candidate, input, step.next_c);
    } else {
      combine(Arithmetic::mul, open_peeping(2, step.c), step.c, step.next_c);
      combine(Arithmetic::mul, candidate, input, candidate);
      combine(Arithmetic::add, step.next_c, candidate, step.next_c);
    }
    bound(op_.cell_clip, step.next_c);
    activate(op_.output, step.next_c, step.y);
    combine(Arithmetic::mul, step.y, open_peeping(1, step.next_c), step.y);
  }

  ops::Recurrent op_;
  const kernels::VectorKernels& vector_;
  int64_t steps_;
  int64_t batch_;
  int64_t hidden_;
  int64_t block_;
  size_t inputs_;
  bool resets_first_;
  GateProducts first_products_;
  /// Of a GRU that resets its state before the last gate's product.
  std::optional<GateProducts> last_product_;
  size_t scratch_;
};

}  // namespace

Kernel prepare(const ops::Recurrent& op, const Signature& signature) {
  Kernel kernel{"gemm float32"};
  kernel.run = Recurrence(op, signature, kernel);
  return kernel;
}

}  // namespace offramp::cpu
