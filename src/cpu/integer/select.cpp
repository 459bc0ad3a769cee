#include "cpu/integer/select.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/elements.h"
#include "base/error.h"
#include "program/quantised.h"

namespace offramp::cpu {
namespace {

/// Within this and its inverse, no product or ratio of three scales overflows.
constexpr double kLargestScale = 0x1p40;

class Selector {
 public:
  Selector(const Program& program, const Constants& constants)
      : program_(program), constants_(constants), groups_(program), tables_(program.tensors().size()) {}

  std::vector<LoweredStep> select() {
    for (const Step& step : program_.steps()) tabulate(step);
    std::vector<LoweredStep> steps;
    std::set<const Step*> taken;
    for (const Step& step : program_.steps()) {
      if (taken.contains(&step)) continue;
      LoweredStep& lowered = steps.emplace_back(LoweredStep{step});
      if (step.outputs.size() != 1 || constants_.recipe(step.outputs[0]) || take_table(lowered)) continue;
      const QuantisedGroup found = groups_.around(step);
      if (!take_group(found, lowered) || !is_8_bit_integer(lowered.integers.value().output.dtype)) continue;
      for (const Step* next : found.tail) {
        taken.insert(next);
        lowered.outputs = next->outputs;
        add_sources(lowered, next->sources);
      }
    }
    return steps;
  }

 private:
  const Type& type_of(TensorId tensor) const { return program_.tensors()[tensor].type; }

  /// Computes the step for each of the 256 bytes that its result may be a function of.
  void tabulate(const Step& step) {
    const TensorId argument = step.outputs.empty() ? kAbsent : groups_.byte_argument(step.outputs[0]);
    if (argument == kAbsent) return;
    std::vector<Tensor> inputs;
    for (const TensorId input : step.inputs) {
      Tensor value = input == kAbsent || !tables_[input] ? constants_.value(input) : tables_[input];
      if (input == argument) value = tensor_from_ints(type_of(input).dtype, {256}, iota(256));
      if (input != kAbsent && !value) return;
      inputs.push_back(value && value.size() == 1 ? value.reshaped({}) : value);
    }
    try {
      tables_[step.outputs[0]] = evaluate(step.op, inputs);
    } catch (const Error&) {
      return;  // such as a division by a zero that the model may never meet
    }
  }

  bool take_table(LoweredStep& step) const {
    const Tensor& table = tables_[step.outputs[0]];
    if (!table || table.size() != 256 || !is_8_bit_integer(table.dtype())) return false;
    if (!std::holds_alternative<ops::Quantize>(step.op)) return false;
    step.inputs = {groups_.byte_argument(step.outputs[0])};
    const auto* bytes = static_cast<const uint8_t*>(table.data());
    step.integers = {
        .inputs = {{type_of(step.inputs[0]).dtype}}, .output = {table.dtype()}, .table = {bytes, bytes + 256}};
    return true;
  }

  bool is_scalar(TensorId tensor) const { return tensor == kAbsent || product(type_of(tensor).shape) == 1; }

  bool is_per_tensor(const std::optional<Quantised>& x) const {
    return x && is_8_bit_integer(type_of(x->values).dtype) && is_scalar(x->scale) && is_scalar(x->zero);
  }

  std::optional<Encoding> constant_encoding(const std::optional<Quantised>& x) const {
    if (!x || !is_per_tensor(x)) return std::nullopt;
    const Tensor scale = constants_.value(x->scale);
    const Tensor zero = constants_.value(x->zero);
    if (!scale || (x->zero != kAbsent && !zero)) return std::nullopt;
    const Encoding encoding = read_encoding(type_of(x->values).dtype, scale.data(), zero.data());
    if (!(encoding.scale >= 1 / kLargestScale && encoding.scale <= kLargestScale)) return std::nullopt;
    return encoding;
  }

  /// An entry for each index of one axis of the weights. Empty unless it is a constant that varies along no other.
  std::vector<double> along(TensorId parameter, const Ints& weights, size_t axis) const {
    if (parameter == kAbsent) return std::vector<double>(weights[axis]);
    const Tensor value = constants_.value(parameter);
    if (!value) return {};
    if (value.size() == 1) return std::vector<double>(weights[axis], to_doubles(value)[0]);
    const size_t from_end = weights.size() - axis;
    const Ints& shape = value.shape();
    if (shape.size() < from_end || shape[shape.size() - from_end] != value.size()) return {};
    return to_doubles(value);
  }

  /// `axis` is that of the weights' output channels.
  bool read_weights(const Quantised& weights, size_t axis, TensorId bias, IntegerGroup& group) const {
    const Tensor& values = program_.tensors()[weights.values].constant;
    if (!values || !is_8_bit_integer(values.dtype()) || values.size() == 0) return false;
    const int64_t channels = values.shape()[axis];
    const std::vector<double> scales = along(weights.scale, values.shape(), axis);
    const std::vector<double> zeros = along(weights.zero, values.shape(), axis);
    const std::vector<double> biases = along(bias, {channels}, 0);
    if (scales.empty() || zeros.empty() || biases.empty() || values.size() / channels > kMostDepth) return false;
    if (!std::ranges::all_of(scales, [](double scale) { return std::abs(scale) <= kLargestScale; })) return false;
    group.inputs.push_back({values.dtype()});
    group.weight_scales.assign(scales.begin(), scales.end());
    group.weight_zeros.assign(zeros.begin(), zeros.end());
    group.biases.assign(biases.begin(), biases.end());
    return true;
  }

  bool take_product(const QuantisedGroup& found, LoweredStep& step) const {
    const std::optional<Quantised>& x = found.inputs[0];
    const std::optional<Quantised>& weights = found.inputs[1];
    if (!x || !weights || !is_per_tensor(x)) return false;
    const TensorId bias = step.inputs.size() > 2 ? step.inputs[2] : kAbsent;
    const std::optional<Encoding> input = constant_encoding(x);
    const std::optional<Encoding> output = input ? constant_encoding(found.output) : std::nullopt;
    IntegerGroup group{{input.value_or(Encoding{type_of(x->values).dtype})},
                       output.value_or(Encoding{type_of(step.outputs[0]).dtype}),
                       found.least,
                       found.greatest};
    group.dynamic = !input;
    if (group.output.dtype == DType::int32 && bias != kAbsent) return false;

    const Dims& shape = type_of(weights->values).shape;
    size_t axis = 0;
    if (const auto* matmul = std::get_if<ops::MatMul>(&step.op)) {
      if (product({shape.begin(), shape.end() - 2}) != 1) return false;
      axis = shape.size() - (matmul->transpose_b ? 2 : 1);
    } else if (group.output.dtype == DType::float32 && shape[1] == 1 && std::get<ops::Conv>(step.op).groups > 1) {
      return false;  // the float depthwise kernel is much quicker than a GEMM for each channel
    }
    if (!read_weights(*weights, axis, bias, group)) return false;

    step.inputs = {x->values, weights->values};
    if (group.dynamic) step.inputs.insert(step.inputs.end(), {kAbsent, kAbsent, x->scale, x->zero});
    step.integers = std::move(group);
    return true;
  }

  /// A window that holds only padding has no greatest byte, and the kernel gives it the least.
  static bool suits(const ops::Pool& op, const IntegerGroup& group) {
    if (op.kernel.size() > 2 || element_count(op.kernel) > kMostAveraged) return false;
    if (op.kind == ops::Pool::Kind::average) return true;
    const Encoding& input = group.inputs[0];
    if (input.scale == group.output.scale && input.unsigned_zero() == group.output.unsigned_zero()) return true;
    for (size_t i = 0; i < op.window.pads.size(); ++i) {
      if (op.window.pads[i] >= op.kernel[i % op.kernel.size()]) return false;
    }
    return std::ranges::all_of(op.window.dilations, [](int64_t dilation) { return dilation == 1; });
  }

  bool suits(const Step& step, const IntegerGroup& group) const {
    using Kind = ops::Binary::Kind;
    const Dims& shape = type_of(step.inputs[0]).shape;
    if (const auto* op = std::get_if<ops::Binary>(&step.op)) {
      return group.inputs.size() == 2 && (op->kind == Kind::add || op->kind == Kind::sub || op->kind == Kind::mul);
    }
    if (const auto* op = std::get_if<ops::Pool>(&step.op)) return suits(*op, group);
    if (const auto* op = std::get_if<ops::Softmax>(&step.op)) return !op->log && op->axis + 1 == shape.size();
    const auto* op = std::get_if<ops::Reduce>(&step.op);
    if (!op || op->kind != ops::Reduce::Kind::mean || !program_.tensors()[step.inputs[1]].constant) return false;
    const auto range = reduced_range(to_ints(constants_.value(step.inputs[1])), static_cast<int64_t>(shape.size()));
    if (!range) return false;
    const Dim count = product({shape.begin() + range->first, shape.begin() + range->second});
    return !count.is_static() || count.value() <= kMostAveraged;
  }

  bool take_group(const QuantisedGroup& found, LoweredStep& step) const {
    if (std::holds_alternative<ops::MatMul>(step.op) || std::holds_alternative<ops::Conv>(step.op)) {
      return take_product(found, step);
    }
    const std::optional<Encoding> output = constant_encoding(found.output);
    if (!output || tables_[found.tail.back()->outputs[0]]) return false;
    IntegerGroup group{{}, *output, found.least, found.greatest};
    std::vector<TensorId> inputs = step.inputs;
    for (const std::optional<Quantised>& input : found.inputs) {
      const std::optional<Encoding> encoding = constant_encoding(input);
      if (!input || !encoding) break;
      inputs[group.inputs.size()] = input->values;
      group.inputs.push_back(*encoding);
    }
    if (group.inputs.empty() || !suits(step, group)) return false;
    step.inputs = std::move(inputs);
    step.integers = std::move(group);
    return true;
  }

  const Program& program_;
  const Constants& constants_;
  QuantisedGroups groups_;
  /// For a tensor that has a `byte_argument`, its value for each byte.
  std::vector<Tensor> tables_;
};

}  // namespace

std::vector<LoweredStep> select_integer_steps(const Program& program, const Constants& constants) {
  return Selector(program, constants).select();
}

}  // namespace offramp::cpu
