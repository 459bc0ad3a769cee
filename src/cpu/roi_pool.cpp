#include <array>
#include <utility>

#include "base/error.h"
#include "cpu/pace.h"
#include "cpu/prepare.h"
#include "kernels/vector.h"

namespace offramp::cpu {
namespace {

using RoiKind = ops::RoiPool::Kind;
using kernels::Tap;

/// One axis of the image, and of one box on it, which is cut into bins.
struct BoxAxis {
  int64_t size;
  int64_t stride;
  float start;
  float bin;
  /// In each bin.
  int64_t samples = 0;

  BoxAxis(const ops::RoiPool& op, float from, float to, int64_t bins, int64_t size, int64_t stride)
      : size(size), stride(stride) {
    const auto scaled = [&](float place) {
      place *= static_cast<float>(op.scale);
      return op.kind == RoiKind::max ? std::round(place) : op.half_pixel ? place - 0.5F : place;
    };
    start = scaled(from);
    const float length = scaled(to) - start + (op.kind == RoiKind::max ? 1.0F : 0.0F);
    if (!std::isfinite(length)) fail(ErrorCode::invalid_input, "a box reaches from {} to {}", from, to);
    bin = (op.half_pixel ? length : std::max(length, 1.0F)) / static_cast<float>(bins);
    if (op.kind == RoiKind::max) return;
    samples = op.samples > 0 ? op.samples : std::max<int64_t>(convert<int64_t>(std::ceil(bin)), 0);
    if (const int64_t most = 2 * size + 1024; samples > most) {
      fail(ErrorCode::invalid_input, "a box needs {} samples along a bin; the most is {}", samples, most);
    }
  }

  /// The pixels on each side of a sample. Beyond the image's margin they weigh nothing.
  std::array<Tap, 2> taps(int64_t index, int64_t sample) const {
    float place = start + static_cast<float>(index) * bin +
                  (static_cast<float>(sample) + 0.5F) * bin / static_cast<float>(samples);
    if (!(place >= -1 && place <= static_cast<float>(size))) return {};
    place = std::clamp(place, 0.0F, static_cast<float>(size - 1));
    const int64_t low = std::min(static_cast<int64_t>(place), size - 1);
    const float fraction = place - static_cast<float>(low);
    return {{{low * stride, 1 - fraction}, {std::min(low + 1, size - 1) * stride, fraction}}};
  }

  /// The whole pixels that a bin touches.
  int64_t begin(int64_t index) const { return inside(std::floor(static_cast<float>(index) * bin)); }
  int64_t end(int64_t index) const { return inside(std::ceil(static_cast<float>(index + 1) * bin)); }
  int64_t inside(float offset) const { return std::clamp<int64_t>(convert<int64_t>(start + offset), 0, size); }
};

/// Gathers the weighted pixels of one bin. A bin with none gives zeros.
class Bin {
 public:
  Bin(RoiKind kind, const float* image, float* y, int64_t channels)
      : kind_(kind), image_(image), y_(y), channels_(channels) {
    std::fill_n(y, channels, 0.0F);
  }

  int64_t pixel_cost() const { return channels_ + 4; }

  void take(int64_t offset, float weight) {
    const float* pixel = image_ + offset;
    // The first pixel of a maximum is added to the zeros.
    if (kind_ == RoiKind::align_average || std::exchange(empty_, false)) {
      for (int64_t c = 0; c < channels_; ++c) y_[c] += weight * pixel[c];
    } else {
      for (int64_t c = 0; c < channels_; ++c) y_[c] = std::max(y_[c], weight * pixel[c]);
    }
  }

 private:
  RoiKind kind_;
  const float* image_;
  float* y_;
  int64_t channels_;
  bool empty_ = true;
};

void pool_bin(RoiKind kind, const BoxAxis& rows, const BoxAxis& columns, int64_t row, int64_t column, Bin bin,
              Pace& pace) {
  pace.add(bin.pixel_cost());
  if (kind == RoiKind::max) {
    for (int64_t y = rows.begin(row); y < rows.end(row); ++y) {
      pace.add((columns.end(column) - columns.begin(column) + 1) * bin.pixel_cost());
      for (int64_t x = columns.begin(column); x < columns.end(column); ++x)
        bin.take(y * rows.stride + x * columns.stride, 1);
    }
    return;
  }
  const float share =
      kind == RoiKind::align_max ? 1 : 1 / static_cast<float>(std::max<int64_t>(rows.samples * columns.samples, 1));
  for (int64_t i = 0; i < rows.samples; ++i) {
    pace.add((4 * columns.samples + 1) * bin.pixel_cost());
    const std::array<Tap, 2> above_and_below = rows.taps(row, i);
    for (int64_t j = 0; j < columns.samples; ++j) {
      for (const Tap& x : columns.taps(column, j)) {
        for (const Tap& y : above_and_below) bin.take(y.offset + x.offset, y.weight * x.weight * share);
      }
    }
  }
}

}  // namespace

Kernel prepare(const ops::RoiPool& op, const Signature& signature) {
  const auto run = [op, shape = signature.inputs[0].shape, boxes = signature.inputs[2].size()](const Call& call) {
    const int64_t channels = shape[3];
    const int64_t bins = op.height * op.width;
    call.pool.run_ranges(boxes, 16 * bins * channels, [&](int64_t begin, int64_t end, int) {
      Pace pace;
      for (int64_t box = begin; box < end; ++box) {
        const int64_t index = call.input<int64_t>(2)[box];
        if (index < 0 || index >= shape[0]) {
          fail(ErrorCode::invalid_input, "a box lies in image {}; there are {}", index, shape[0]);
        }
        const float* image = call.input<float>(0) + index * shape[1] * shape[2] * channels;
        const float* corners = call.input<float>(1) + 4 * box;
        const BoxAxis rows(op, corners[1], corners[3], op.height, shape[1], shape[2] * channels);
        const BoxAxis columns(op, corners[0], corners[2], op.width, shape[2], channels);
        for (int64_t i = 0; i < bins; ++i) {
          pool_bin(op.kind, rows, columns, i / op.width, i % op.width,
                   {op.kind, image, call.output<float>() + (box * bins + i) * channels, channels}, pace);
        }
      }
    });
  };
  return {"bins float32 nhwc", run};
}

}  // namespace offramp::cpu
