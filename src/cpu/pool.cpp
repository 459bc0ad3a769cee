#include "base/memory.h"
#include "cpu/pace.h"
#include "cpu/prepare.h"
#include "cpu/scratch.h"
#include "kernels/vector.h"
#include "ops/geometry.h"

namespace offramp::cpu {
namespace {

struct PooledAxis {
  /// One for each output.
  MeteredVector<kernels::Span> spans;
  int64_t tap_stride;
  int64_t most_taps = 0;
};

PooledAxis pool_axis(const ops::Pool& op, size_t axis, int64_t input, int64_t output, int64_t stride) {
  const int64_t kernel = op.kernel[axis];
  const int64_t dilation = op.window.dilation(axis);
  const ops::Margins margins = ops::window_margins(op.window, axis, input, kernel);
  PooledAxis result{{}, std::min(dilation, input) * stride};
  result.spans.reserve(output);
  Pace pace;
  for (int64_t i = 0; i < output; ++i) {
    pace.add(16);
    const int64_t start = i * op.window.stride(axis) - margins.before;
    const auto taps_before = [&](int64_t limit) {
      return std::clamp<int64_t>(ceil_div(limit - start, dilation), 0, kernel);
    };
    const int64_t skipped = taps_before(0);
    const int64_t taps = taps_before(input) - skipped;
    const int64_t counted = op.count_padding ? taps_before(input + margins.after) : taps;
    result.spans.push_back({taps > 0 ? (start + skipped * dilation) * stride : 0, taps, static_cast<float>(counted)});
    result.most_taps = std::max(result.most_taps, taps);
  }
  return result;
}

struct PoolPlan {
  const kernels::VectorKernels& vector;
  bool average;
  std::vector<PooledAxis> axes;
  int64_t sample_size;
  int64_t channels;
  int64_t pixels;
  int64_t output_pitch;
  /// The most input rows under a window. Each worker lists their offsets in its part of the scratch.
  int64_t most_rows = 1;

  kernels::PoolRow describe_row(int64_t index, const float* x, int64_t* offsets) const {
    kernels::PoolRow row{.average = average, .row_offsets = offsets, .rows = 1, .row_weight = 1};
    offsets[0] = 0;
    for (size_t axis = axes.size() - 1; axis-- > 0;) {
      const auto outputs = static_cast<int64_t>(axes[axis].spans.size());
      const kernels::Span& span = axes[axis].spans[index % outputs];
      for (int64_t tap = span.taps; tap-- > 0;) {
        const int64_t shift = span.offset + tap * axes[axis].tap_stride;
        for (int64_t i = 0; i < row.rows; ++i) offsets[tap * row.rows + i] = offsets[i] + shift;
      }
      row.rows *= span.taps;
      row.row_weight *= span.weight;
      index /= outputs;
    }
    row.x = x + index * sample_size;
    row.tap_stride = axes.back().tap_stride;
    row.channels = channels;
    return row;
  }

  void run(const Call& call, const WorkerArrays<int64_t>& all_offsets) const {
    const auto width = static_cast<int64_t>(axes.back().spans.size());
    const int64_t pixel_size = channels * most_rows * std::max<int64_t>(axes.back().most_taps, 1);
    call.pool.run_ranges(pixels, pixel_size, [&](int64_t pixel, int64_t end, int worker) {
      int64_t* offsets = all_offsets.of(call, worker);
      while (pixel < end) {
        kernels::PoolRow row = describe_row(pixel / width, call.input<float>(0), offsets);
        row.spans = &axes.back().spans[pixel % width];
        row.pixels = output_pitch > channels ? 1 : std::min(width - pixel % width, end - pixel);
        vector.pool(row, call.output<float>() + pixel * output_pitch);
        pixel += row.pixels;
      }
    });
  }
};

}  // namespace

Kernel prepare(const ops::Pool& op, const Signature& signature) {
  const Ints& shape = signature.inputs[0].shape;
  const Slot& output = signature.outputs[0];
  const Ints strides = signature.inputs[0].strides();
  PoolPlan plan{.vector = signature.kernels.vector,
                .average = op.kind == ops::Pool::Kind::average,
                .sample_size = strides.front(),
                .channels = shape.back(),
                .pixels = output.size() / shape.back(),
                .output_pitch = output.pitch()};
  for (size_t axis = 0; axis < op.kernel.size(); ++axis) {
    if (axis > 0) plan.most_rows *= std::max<int64_t>(plan.axes.back().most_taps, 1);
    plan.axes.push_back(pool_axis(op, axis, shape[axis + 1], output.shape[axis + 1], strides[axis + 1]));
  }
  Kernel kernel{"pool float32 nhwc"};
  const WorkerArrays<int64_t> offsets(kernel, signature, plan.most_rows);
  kernel.run = [offsets, plan = std::move(plan)](const Call& call) { plan.run(call, offsets); };
  return kernel;
}

}  // namespace offramp::cpu
