#include "base/budget.h"
#include "base/watch.h"
#include "cpu/cores.h"
#include "cpu/prepare.h"
#include "cpu/products/conv.h"
#include "cpu/products/gemm.h"
#include "cpu/products/offsets.h"
#include "cpu/products/padded_input.h"

// The outputs that lie a whole number of strides apart all meet the same taps of the kernel. Each such phase is a plain
// convolution, so nothing is multiplied by the zeros between the inputs, and each output is written once.

namespace offramp::cpu {
namespace {

/// A phase along one axis: its output j is the sum, over t, of tap `taps[t]` times input j + `shifts[t]`.
struct AxisPhase {
  int64_t first_output;
  int64_t outputs;
  Ints taps;
  Ints shifts;
};

std::vector<AxisPhase> axis_phases(const ops::ConvTranspose& op, size_t axis, const Signature& signature) {
  const int64_t kernel = signature.inputs[1].shape[axis + 2];
  const int64_t output = signature.outputs[0].shape[axis + 1];
  const int64_t stride = op.window.stride(axis);
  const int64_t margin = ops::transposed_margin(op, axis, signature.inputs[0].shape[axis + 1], kernel);
  check_fits_in_memory(2 * kernel * sizeof(int64_t));
  std::vector<AxisPhase> phases(std::min(stride, output));
  for (int64_t first = 0; first < phases.size(); ++first) phases[first] = {first, ceil_div(output - first, stride)};
  for (int64_t tap = kernel; tap-- > 0;) {
    const int64_t place = tap * op.window.dilation(axis) - margin;
    const int64_t first = (place % stride + stride) % stride;
    if (first >= output) continue;
    phases[first].taps.push_back(tap);
    phases[first].shifts.push_back((first - place) / stride);
  }
  return phases;
}

ops::Margins margins_for(const std::vector<AxisPhase>& phases, int64_t input) {
  ops::Margins margins;
  for (const AxisPhase& phase : phases) {
    if (phase.taps.empty()) continue;
    margins.before = std::max(margins.before, -phase.shifts.front());
    margins.after = std::max(margins.after, phase.shifts.back() + phase.outputs - input);
  }
  return margins;
}

Ints scaled(Ints values, int64_t offset, int64_t factor) {
  for (int64_t& value : values) value = (value + offset) * factor;
  return values;
}

struct Phase {
  Gemm gemm;
  PackedWeights weights;
};

}  // namespace

Kernel prepare(const ops::ConvTranspose& op, const Epilogue& epilogue, const Signature& signature) {
  const Ints& filters = signature.inputs[1].shape;
  const Ints& output = signature.outputs[0].shape;
  const size_t axes = output.size() - 2;
  const int64_t channels = filters[0] / op.groups;
  const int64_t columns = filters[1];

  int64_t count = 1;
  for (size_t i = 0; i < axes; ++i) count *= std::min(op.window.stride(i), output[i + 1]);
  MeteredVector<Phase> phases;
  phases.reserve(count);

  std::vector<std::vector<AxisPhase>> along(axes);
  std::vector<ops::Margins> margins(axes);
  for (size_t i = 0; i < axes; ++i) {
    along[i] = axis_phases(op, i, signature);
    margins[i] = margins_for(along[i], signature.inputs[0].shape[i + 1]);
  }
  Kernel kernel{"phased gemm float32 " + channels_last_name(signature.outputs[0].rank())};
  const PaddedInput input(signature.inputs[0], margins, kernel);
  const Ints from = input.strides();
  const Ints to = signature.outputs[0].strides();
  const Ints residual = residual_strides(epilogue, signature);
  const Ints in_filters = dense_strides(filters);

  for (int64_t number = 0; number < count; ++number) {
    stop_if_asked();
    Gemm::Shape shape{{{output[0], from[0], to[0], residual[0]}}, columns, {0}, channels};
    Ints taps{0};
    int64_t start = 0;
    int64_t residual_start = 0;
    for (size_t i = 0, rest = number; i < axes; rest /= along[i].size(), ++i) {
      const AxisPhase& phase = along[i][rest % along[i].size()];
      const int64_t stride = op.window.stride(i);
      shape.rows.push_back({phase.outputs, from[i + 1], to[i + 1] * stride, residual[i + 1] * stride});
      shape.tap_offsets = all_sums(shape.tap_offsets, scaled(phase.shifts, margins[i].before, from[i + 1]));
      taps = all_sums(taps, scaled(phase.taps, 0, in_filters[i + 2]));
      start += phase.first_output * to[i + 1];
      residual_start += phase.first_output * residual[i + 1];
    }
    shape.fold = kernels::choose_fold(signature.kernels.matrix, columns, static_cast<int64_t>(taps.size()), channels);
    Gemm::Batch groups(op.groups);
    for (int64_t g = 0; g < op.groups; ++g) {
      groups[g] = {g * channels, g, g * columns, start + g * columns, residual_start + g * columns};
    }
    Matrices matrices{multiples(op.groups, channels * in_filters[0]),
                      all_sums(taps, multiples(channels, in_filters[0])), columns, in_filters[1], shape.fold};
    phases.push_back({Gemm(std::move(shape), std::move(groups), signature.kernels, signature.threads),
                      pack_matrices(signature, kernel, "taps " + to_string(taps), std::move(matrices))});
  }

  // The phases read the same inputs and write among each other's outputs, so they take turns on a part of the rows.
  const bool take_turns = signature.inputs[1].constant && kernel.cached_bytes <= l2_cache_bytes() / 2;
  const int64_t parts = take_turns ? signature.outputs[0].size() * 4 / (l2_cache_bytes() / 8) : 0;
  kernel.run = [input, parts = parts >= signature.threads ? round_up(parts, signature.threads) : 0,
                phases = std::move(phases), step = StepOperands(epilogue, signature)](const Call& call) {
    const float* padded = input.get(call);
    const auto operands = [&](const Phase& phase) { return step.of(call, padded, phase.weights.get(call)); };
    for (size_t i = 0; parts == 0 && i < phases.size(); ++i) {
      stop_if_asked();
      phases[i].gemm.run(operands(phases[i]), call.pool);
    }
    call.pool.run(parts, [&](int64_t part, int) {
      for (const Phase& phase : phases) {
        const int64_t tasks = phase.gemm.task_count();
        stop_if_asked();
        phase.gemm.run_tasks(part_start(tasks, parts, part), part_start(tasks, parts, part + 1), operands(phase));
      }
    });
  };
  if (epilogue.residual) kernel.may_overwrite = {kResidualInput};
  return kernel;
}

}  // namespace offramp::cpu
