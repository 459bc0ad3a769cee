#include <algorithm>
#include <cmath>

#include "import/tflite/fixed_point.h"
#include "import/tflite/lstm.h"

// An LSTM with an int16 cell, whose gates are int16 with 12 bits after the point. All is in LiteRT's integers but the
// layer norms. Its products are of whole numbers in float32, which is exact up to 2^24.

namespace offramp::tflite {
namespace {

enum Gate { kInput, kForget, kCell, kOutput };
/// The last three have one for each gate.
enum IntegerPart {
  integer_recurrent,
  integer_projection,
  integer_projection_bias,
  integer_peepholes,
  integer_norms = integer_peepholes + 4,
  integer_biases = integer_norms + 4,
  kIntegerParts = integer_biases + 4
};

constexpr float kGateScale = 0x1p-12;

struct Scale {
  float step = 1;
  int64_t zero = 0;
};

Scale scale_of(const TensorDef& tensor) {
  require(tensor.quantization.has_value(), "one of its tensors has no scale");
  require_supported(tensor.quantization->scales.size() == 1, "one of its tensors has a scale for each channel");
  return {tensor.quantization->scales.front(), tensor.quantization->zero_points.front()};
}

Value* product_of(const Emitter& e, Value* x, int64_t zero, Value* weights) {
  Value* centred = e.cast(e.sub(e.cast(x, DType::int64), e.dim(zero)), DType::float32);
  return e.cast(e.emit(ops::MatMul{true}, {centred, weights}), DType::int64);
}

struct IntegerCell {
  Gate first_gate = kInput;
  int64_t size = 0;
  Scale output;
  IntegerRange range;
  /// Of what enters the projection, or else of the output.
  Scale hidden;
  /// The bits before the cell state's point.
  int integer_bits = 0;
  int64_t cell_clip = 0;
  int64_t projection_clip = 0;
  std::vector<float> recurrent_factors;
  std::array<float, 4> peephole_factors{};
  float projection_factor = 0;

  Value* gate(const Emitter& e, const Values& parts, Value* sums, int index, Value* c) const {
    Value* sum = e.slice(sums, 1, size * (index - first_gate), size * (index - first_gate + 1));
    if (Value* peephole = parts[integer_peepholes + index]) {
      sum = saturate(e, e.add(sum, rescale(e, e.mul(c, peephole), {peephole_factors[index]})));
    }
    if (parts[integer_norms + index]) {
      constexpr double kEpsilon = 1e-8;
      Value* real = e.emit(ops::LayerNorm{1, kEpsilon},
                           {e.cast(sum, DType::float32), parts[integer_norms + index], parts[integer_biases + index]});
      sum = e.cast(quantize(e, real, DType::int16, {{kGateScale}, {0}}), DType::int64);
    }
    return index == kCell ? fixed_tanh(e, sum, 3) : fixed_sigmoid(e, sum);
  }

  Values operator()(const Emitter& e, const Values& parts, Value* x, Value* h, Value* c) const {
    Value* sums =
        saturate(e, e.add(x, rescale(e, product_of(e, h, output.zero, parts[integer_recurrent]), recurrent_factors)));
    Value* forget = gate(e, parts, sums, kForget, c);
    Value* admit = first_gate == kInput ? gate(e, parts, sums, kInput, c) : e.sub(e.dim(INT16_MAX), forget);
    Value* admitted = rounding_shift(e, e.mul(admit, gate(e, parts, sums, kCell, c)), {15 + integer_bits});
    c = e.add(rounding_shift(e, e.mul(forget, c), {15}), admitted);
    c = cell_clip > 0 ? saturate(e, c, -cell_clip, cell_clip) : saturate(e, c);

    h = gate(e, parts, sums, kOutput, c);
    h = rescale(e, e.mul(h, fixed_tanh(e, c, integer_bits)), {static_cast<float>(0x1p-30 / hidden.step)});
    // On its way to a projection, LiteRT gives the zero point the other sign.
    const int64_t zero = parts[integer_projection] ? -hidden.zero : hidden.zero;
    h = saturate(e, e.add(h, e.dim(zero)), range.least, range.greatest);
    if (!parts[integer_projection]) return {h, c};
    h = product_of(e, h, zero, parts[integer_projection]);
    if (parts[integer_projection_bias]) h = e.add(h, parts[integer_projection_bias]);
    h = saturate(e, e.add(rescale(e, h, {projection_factor}), e.dim(output.zero)), range.least, range.greatest);
    return {projection_clip > 0 ? saturate(e, h, -projection_clip, projection_clip) : h, c};
  }
};

IntegerCell cell_of(const Call& call, const Direction& direction) {
  constexpr size_t kIntermediates = 5;
  require_supported(call.intermediate_count() == kIntermediates, "it has {} intermediate tensors; expected {}",
                    call.intermediate_count(), kIntermediates);
  const DType dtype = call.stored(direction.input)->dtype();
  require_supported(dtype == DType::int8 || dtype == DType::int16, "it does not take {}", to_string(dtype));
  const Value* weights = call.stored(direction.weights + kInputWeights + kForget, 2, 2);
  require_supported(weights->constant && weights->constant.size() > 0, "its weights are no constants");
  // Each of a cell's four gates has two factors, and each of those three int64 constants.
  call.imply(weights->shape()[0].value(), sizeof(int64_t) * 4 * 2 * 3);
  const float cell_step = scale_of(call.input_tensor(direction.state + 1)).step;
  const float bits = std::round(std::log2(cell_step)) + 15;
  require(bits >= 0 && bits <= kMostIntegerBits, "its cell has the scale {}; expected 2^-15 to 2^-9", cell_step);
  const auto steps = [](float clip, float step, int64_t most) {
    return clip > 0 ? convert<int64_t>(std::min(clip / step, static_cast<float>(most))) : 0;
  };
  const Scale output = scale_of(call.input_tensor(direction.state));
  const IntegerRange range = integer_range(dtype);
  const Scale hidden = scale_of(call.intermediate_tensor(kIntermediates - 1));
  require(hidden.zero >= range.least && hidden.zero <= range.greatest, "a zero point is out of the range of {}",
          to_string(dtype));
  return {.first_gate = call.has_input(direction.weights) ? kInput : kForget,
          .size = weights->shape()[0].value(),
          .output = output,
          .range = range,
          .hidden = hidden,
          .integer_bits = static_cast<int>(bits),
          .cell_clip = steps(call.options().real("cell_clip"), cell_step, INT16_MAX),
          .projection_clip = steps(call.options().real("proj_clip"), output.step, range.greatest)};
}

}  // namespace

Value* integer_lstm(const Call& call, const Direction& direction, bool time_major) {
  IntegerCell cell = cell_of(call, direction);
  const size_t first = direction.weights;
  const auto step_of = [&](size_t index) { return scale_of(call.input_tensor(index)).step; };
  const auto as = [&](DType dtype, size_t index) { return call.cast(call.stored(index), dtype); };
  const Scale input = scale_of(call.input_tensor(direction.input));
  const bool normed = direction.norms && call.has_input(*direction.norms + kForget);
  Values parts(kIntegerParts);
  Values input_weights;
  Values recurrent_weights;
  Values input_biases;
  std::vector<float> input_factors;
  for (int gate = cell.first_gate; gate <= kOutput; ++gate) {
    const float step = normed ? scale_of(call.intermediate_tensor(gate)).step : kGateScale;
    input_weights.push_back(as(DType::float32, first + kInputWeights + gate));
    input_factors.insert(input_factors.end(), cell.size, step_of(first + kInputWeights + gate) * input.step / step);
    recurrent_weights.push_back(as(DType::float32, first + kRecurrentWeights + gate));
    cell.recurrent_factors.insert(cell.recurrent_factors.end(), cell.size,
                                  step_of(first + kRecurrentWeights + gate) * cell.output.step / step);
    if (const size_t peephole = first + kPeepholes + std::min<int>(gate, kCell);
        gate != kCell && call.has_input(peephole)) {
      parts[integer_peepholes + gate] = as(DType::int64, peephole);
      cell.peephole_factors[gate] = std::ldexp(step_of(peephole), cell.integer_bits - 15) / step;
    }
    if (normed) {
      const size_t norm = *direction.norms + gate;
      parts[integer_norms + gate] = call.scaled(as(DType::float32, norm), step_of(norm));
      parts[integer_biases + gate] = call.scaled(as(DType::float32, first + kBiases + gate), step_of(norm) / 1024);
    } else {
      input_biases.push_back(as(DType::int64, first + kBiases + gate));
    }
  }
  parts[integer_recurrent] = call.concat(recurrent_weights);
  Dim outputs = cell.size;
  if (call.has_input(first + kProjection)) {
    outputs = call.stored(first + kProjection, 2, 2)->shape()[0];
    parts[integer_projection] = as(DType::float32, first + kProjection);
    if (call.has_input(first + kProjection + 1))
      parts[integer_projection_bias] = as(DType::int64, first + kProjection + 1);
    cell.projection_factor = step_of(first + kProjection) * cell.hidden.step / cell.output.step;
  }

  Value* x = time_first(call, call.stored(direction.input, 2, 3), time_major);
  x = product_of(call, x, input.zero, call.concat(input_weights));
  if (!normed) x = call.add(x, call.concat(input_biases));
  x = saturate(call, rescale(call, x, input_factors));
  Value* h = call.reshape(as(DType::int64, direction.state), {x->shape()[1], outputs});
  Value* c = call.reshape(as(DType::int64, direction.state + 1), {x->shape()[1], cell.size});
  const Values results = run_steps(call, cell, parts, x, h, c);
  call.update(direction.state, results[1]);
  call.update(direction.state + 1, results[2]);
  return call.store(results[0], call.output_tensor());
}

}  // namespace offramp::tflite
