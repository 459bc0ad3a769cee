#include "base/elements.h"
#include "base/error.h"
#include "base/memory.h"
#include "cpu/copy.h"
#include "cpu/pace.h"
#include "cpu/prepare.h"
#include "cpu/remap.h"
#include "cpu/traits.h"
#include "kernels/vector.h"

namespace offramp::cpu {
namespace {

using Resize = ops::Resize;

constexpr int64_t kPositionCost = 16;

/// Scales and regions are float32, so a position that was meant to be whole or a half may be a little off: 3 / 0.6F is
/// under 5. Rounding puts it back, which matters where a tie or the edge of a crop is decided.
double as_meant(double position) { return std::abs(position) < 0x1p20 ? static_cast<float>(position) : position; }

/// How the outputs of one axis lie among its inputs.
struct Scaling {
  int64_t input;
  int64_t output;
  std::optional<double> given_scale;
  double region_start = 0;
  double region_end = 1;

  double scale() const { return given_scale.value_or(static_cast<double>(output) / static_cast<double>(input)); }

  bool changes_nothing() const { return input == output && scale() == 1 && region_start == 0 && region_end == 1; }

  /// Where an output falls in the input, unless that is outside a crop.
  std::optional<double> position(const Resize& op, int64_t index) const {
    const auto i = static_cast<double>(index);
    const auto size = static_cast<double>(input);
    const double length = given_scale ? *given_scale * size : static_cast<double>(output);
    const auto unscaled = [&](double at) {
      if (!given_scale) return at * size / length;
      return op.mode == Resize::Mode::nearest ? as_meant(at / scale()) : at / scale();
    };
    switch (op.coordinates) {
      case Resize::Coordinates::half_pixel: return unscaled(i + 0.5) - 0.5;
      case Resize::Coordinates::half_pixel_symmetric:
        return (size - 1) / 2 + unscaled(i + 0.5 - static_cast<double>(output) / 2);
      case Resize::Coordinates::pytorch_half_pixel: return output > 1 ? unscaled(i + 0.5) - 0.5 : 0;
      case Resize::Coordinates::align_corners: return length > 1 ? i * (size - 1) / (length - 1) : 0;
      case Resize::Coordinates::asymmetric: return unscaled(i);
      case Resize::Coordinates::shifted: return unscaled(i + 0.5);
      case Resize::Coordinates::crop: break;
    }
    const double share = output > 1 && length > 1 ? i / (length - 1) : 0.5;
    const double at = as_meant((region_start * (1 - share) + region_end * share) * (size - 1));
    return at >= 0 && at <= size - 1 ? std::optional(at) : std::nullopt;
  }
};

std::vector<Scaling> read_scalings(const Resize& op, const Signature& signature) {
  const auto floats = [&](size_t i) {
    return signature.has_input(i) ? to_doubles(signature.inputs[i].value) : std::vector<double>();
  };
  const std::vector<double> scales = floats(2);
  const std::vector<double> region = floats(3);
  const Ints& shape = signature.inputs[0].shape;
  std::vector<Scaling> scalings;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Scaling scaling{shape[axis], signature.outputs[0].shape[axis]};
    if (!scales.empty()) scaling.given_scale = scales[axis];
    // Sizes are scales rounded one way or another. A far smaller scale would make a filter of any width.
    const double length = scaling.scale() * static_cast<double>(scaling.input);
    if (!std::isfinite(length) || length < static_cast<double>(scaling.output) / 4) {
      fail(ErrorCode::invalid_input, "a scale of {} cannot resize axis {} from {} to {}", scaling.scale(), axis,
           scaling.input, scaling.output);
    }
    if (op.coordinates == Resize::Coordinates::crop && !region.empty()) {
      scaling.region_start = region[axis];
      scaling.region_end = region[shape.size() + axis];
    }
    scalings.push_back(scaling);
  }
  return scalings;
}

double rounded(Resize::Rounding rounding, double position) {
  switch (rounding) {
    case Resize::Rounding::half_down: return std::ceil(position - 0.5);
    case Resize::Rounding::half_up: return std::floor(position + 0.5);
    case Resize::Rounding::floor: return std::floor(position);
    case Resize::Rounding::ceil: break;
  }
  return std::ceil(position);
}

Kernel nearest_kernel(const Resize& op, const Signature& signature, const std::vector<Scaling>& scalings) {
  std::vector<AxisSources> sources;
  for (const Scaling& scaling : scalings) {
    AxisSources& indices = sources.emplace_back();
    if (scaling.changes_nothing()) continue;
    indices.reserve(scaling.output);
    Pace pace;
    for (int64_t i = 0; i < scaling.output; ++i) {
      pace.add(kPositionCost);
      const std::optional<double> position = scaling.position(op, i);
      indices.push_back(
          position ? std::clamp<int64_t>(convert<int64_t>(rounded(op.rounding, *position)), 0, scaling.input - 1)
                   : kOutside);
    }
  }
  return remap_kernel(typed_name("nearest", signature), signature, std::move(sources),
                      tensor_from_doubles(signature.inputs[0].dtype, {}, {op.outside_value}));
}

double filter_weight(const Resize& op, double distance) {
  if (op.mode == Resize::Mode::linear) return std::max(1 - distance, 0.0);
  const double a = op.cubic_a;
  if (distance < 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

/// Resizes the middle axis of [outer, length, inner].
struct AxisPass : Around {
  /// Output i is the sum of the taps from `starts[i]` to `starts[i + 1]`. One that is outside a crop has none.
  MeteredVector<kernels::Tap> taps;
  MeteredVector<int64_t> starts{0};

  int64_t outputs() const { return static_cast<int64_t>(starts.size()) - 1; }
  int64_t results() const { return outer * outputs() * inner; }

  void tabulate(const Resize& op, const Scaling& scaling) {
    const double squeeze = op.antialias ? std::min(scaling.scale(), 1.0) : 1;
    const double reach = (op.mode == Resize::Mode::linear ? 1 : 2) / squeeze;
    taps.reserve(scaling.output * std::min(convert<int64_t>(std::ceil(2 * reach)), length));
    starts.reserve(scaling.output + 1);
    Pace pace;
    for (int64_t i = 0; i < scaling.output; ++i) {
      pace.add(kPositionCost);
      // Far beyond any axis, and near enough for whole steps to count in a double.
      constexpr double kFar = 0x1p50;
      if (const auto at = scaling.position(op, i)) add_taps(op, std::clamp(*at, -kFar, kFar), squeeze, reach, pace);
      starts.push_back(static_cast<int64_t>(taps.size()));
    }
  }

  void add_taps(const Resize& op, double position, double squeeze, double reach, Pace& pace) {
    const size_t first = taps.size();
    double total = 0;
    for (auto i = convert<int64_t>(std::ceil(position - reach)); static_cast<double>(i) < position + reach; ++i) {
      pace.add(kPositionCost);
      const int64_t index = std::clamp<int64_t>(i, 0, length - 1);
      const double weight = filter_weight(op, std::abs(static_cast<double>(i) - position) * squeeze);
      if (weight == 0 || (op.exclude_outside && index != i)) continue;
      if (taps.size() == first || taps.back().offset != index * inner) taps.push_back({index * inner, 0});
      taps.back().weight += static_cast<float>(weight);
      total += weight;
    }
    for (size_t i = first; i < taps.size(); ++i) taps[i].weight = static_cast<float>(taps[i].weight / total);
  }

  void run(const kernels::VectorKernels& vector, float outside, const float* x, float* y, ThreadPool& pool) const {
    const int64_t count = outputs();
    pool.run_ranges(outer * count, inner * ceil_div(std::max(starts.back(), count), count),
                    [&](int64_t begin, int64_t end, int) {
                      const float* from = x + begin / count * length * inner;
                      for (int64_t row = begin, i = begin % count; row < end; ++row, ++i) {
                        if (i == count) i = 0, from += length * inner;
                        const kernels::Tap* first = taps.data() + starts[i];
                        const int64_t tap_count = starts[i + 1] - starts[i];
                        if (tap_count == 0) {
                          std::fill_n(y + row * inner, inner, outside);
                        } else if (inner > 1) {
                          vector.blend(from, first, tap_count, y + row * inner, inner);
                        } else {
                          float sum = 0;
                          for (int64_t k = 0; k < tap_count; ++k) sum += first[k].weight * from[first[k].offset];
                          y[row] = sum;
                        }
                      }
                    });
  }
};

/// One pass for each axis that changes. Those that shrink go first, and the short rows of the inner axes are met while
/// the tensor is at its smallest.
std::vector<AxisPass> plan_passes(const Resize& op, Ints shape, const std::vector<Scaling>& scalings) {
  Ints order;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (scalings[axis].output < shape[axis]) order.push_back(static_cast<int64_t>(axis));
  }
  for (size_t axis = shape.size(); axis-- > 0;) {
    const Scaling& scaling = scalings[axis];
    if (scaling.output >= shape[axis] && !scaling.changes_nothing()) order.push_back(static_cast<int64_t>(axis));
  }
  std::vector<AxisPass> passes;
  for (const int64_t axis : order) {
    passes.emplace_back(AxisPass{around_axis(shape, axis)}).tabulate(op, scalings[axis]);
    shape[axis] = scalings[axis].output;
  }
  return passes;
}

Kernel separable_kernel(const Resize& op, const Signature& signature, const std::vector<Scaling>& scalings) {
  std::vector<AxisPass> passes = plan_passes(op, signature.inputs[0].shape, scalings);
  if (passes.empty()) return view_kernel();
  // The passes before the last write by turns to the two parts of the scratch.
  std::array<int64_t, 2> parts{};
  for (size_t i = 0; i + 1 < passes.size(); ++i) {
    parts[i % 2] = std::max(parts[i % 2], round_up(passes[i].results(), kAlignment));
  }
  auto run = [=, passes = std::move(passes), &vector = signature.kernels.vector](const Call& call) {
    const auto* x = call.input<float>(0);
    for (size_t i = 0; i < passes.size(); ++i) {
      float* y =
          i + 1 == passes.size() ? call.output<float>() : reinterpret_cast<float*>(call.scratch) + i % 2 * parts[0];
      passes[i].run(vector, static_cast<float>(op.outside_value), x, y, call.pool);
      x = y;
    }
  };
  return {"separable float32", std::move(run), (parts[0] + parts[1]) * sizeof(float)};
}

}  // namespace

Kernel prepare(const ops::Resize& op, const Signature& signature) {
  const std::vector<Scaling> scalings = read_scalings(op, signature);
  return op.mode == Resize::Mode::nearest ? nearest_kernel(op, signature, scalings)
                                          : separable_kernel(op, signature, scalings);
}

}  // namespace offramp::cpu
