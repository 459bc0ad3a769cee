#include "cpu/products/winograd_tiles.h"

#include "cpu/products/conv.h"

namespace offramp::cpu {
namespace {

constexpr int64_t kLinePoints = 8;

/// How one tile lies along one axis.
struct Extent {
  Extent(const TiledAxis& axis, int64_t tile) : output(axis.first_output(tile)), input(output - axis.margin) {
    for (int64_t i = 0; i < axis.points(); ++i) {
      const int64_t at = input + i * axis.spacing;
      inside |= at >= 0 && at < axis.input ? 1U << i : 0;
      outputs += i < axis.size && output + i * axis.spacing < axis.output ? 1 : 0;
    }
  }

  int64_t output;
  int64_t input;
  uint32_t inside = 0;
  int64_t outputs = 0;
};

bool extend(TileRun& run, const TileRun& tile) {
  const int64_t step = run.tiles == 1 ? tile.input - run.input : run.step;
  if (tile.input != run.input + run.tiles * step || tile.output != run.output + run.tiles * step ||
      tile.input_rows != run.input_rows || tile.input_columns != run.input_columns ||
      tile.output_rows != run.output_rows || tile.output_columns != run.output_columns) {
    return false;
  }
  run.step = step;
  ++run.tiles;
  return true;
}

/// For each point of an axis, what the taps contribute to it.
std::vector<std::vector<float>> weight_transform(const TiledAxis& axis) {
  std::vector<double> points;
  const auto take = [&](std::span<const float> pairs) {
    if (static_cast<int64_t>(2 * pairs.size() + 2) != axis.points()) return;
    points.push_back(0);
    for (const double point : pairs) points.insert(points.end(), {point, -point});
  };
  take(kernels::kWinograd2Points), take(kernels::kWinograd4Points), take(kernels::kWinogradLinePoints);
  std::vector<std::vector<float>> rows;
  for (const double point : points) {
    double factor = 1;
    for (const double other : points) factor /= other == point ? 1 : point - other;
    for (float& entry : rows.emplace_back(axis.kernel)) entry = static_cast<float>(factor), factor *= point;
  }
  rows.emplace_back(axis.kernel).back() = 1;
  return rows;
}

}  // namespace

int64_t TiledAxis::tiles() const {
  return output / (size * spacing) * spacing + std::min(output % (size * spacing), spacing);
}

std::vector<TileRun> Tiling::runs(int64_t first, int64_t end, int64_t group) const {
  // Few interleaved tiles would make short runs, so they are taken one phase after another.
  const int64_t phases = across.spacing < 8 ? across.spacing : 1;
  const int64_t per_row = across.tiles();
  const int64_t per_column = down.tiles();
  std::vector<TileRun> runs;
  for (int64_t phase = 0, place = 0; phase < phases; ++phase) {
    for (int64_t index = first + phase; index < end; index += phases, ++place) {
      const int64_t image = index / per_row / per_column;
      const Extent y(down, index / per_row % per_column);
      const Extent x(across, index % per_row);
      const TileRun tile{.first_tile = place,
                         .tiles = 1,
                         .input = (image * down.input + y.input) * across.input + x.input,
                         .output = (image * down.output + y.output) * across.output + x.output,
                         .input_rows = y.inside,
                         .input_columns = x.inside,
                         .output_rows = y.outputs,
                         .output_columns = x.outputs};
      if (place % group == 0 || !extend(runs.back(), tile)) runs.push_back(tile);
    }
  }
  return runs;
}

void Tiling::pack(const Panels& panels, int64_t panel, int64_t channels, const void* source, float* packed) const {
  const int64_t width = panels.width(panel);
  const int64_t count = down.kernel * across.kernel;
  const auto combine = [](const std::vector<float>& factors, const float* from, int64_t size, float* to) {
    for (int64_t n = 0; n < size; ++n) to[n] = factors[0] * from[n];
    for (int64_t i = 1; i < factors.size(); ++i) {
      const float factor = factors[i];
      for (int64_t n = 0; n < size && factor != 0; ++n) to[n] += factor * from[i * size + n];
    }
  };
  const auto point_rows = weight_transform(down);
  const auto point_columns = weight_transform(across);
  std::vector<float> taps(channels * count * width);
  std::vector<float> row(across.kernel * width);
  panels.pack(panel, source, iota(channels * count), channels * count, taps.data());
  for (int64_t channel = 0; channel < channels; ++channel) {
    float* to = packed + panels.first_column(panel) * points() * channels + channel * width;
    for (const std::vector<float>& vertical : point_rows) {
      combine(vertical, &taps[channel * count * width], across.kernel * width, row.data());
      for (const std::vector<float>& horizontal : point_columns) {
        combine(horizontal, row.data(), width, to);
        to += channels * width;
      }
    }
  }
}

std::vector<Tiling> tilings_of(const ops::Conv& op, const Signature& signature) {
  const Ints& input = signature.inputs[0].shape;
  const Ints& filters = signature.inputs[1].shape;
  const Ints& output = signature.outputs[0].shape;
  const std::vector<ops::Margins> margins = conv_margins(op, signature);
  std::vector<size_t> sliding;
  for (size_t i = 0; i < margins.size(); ++i) {
    // A tile's address is worked out even where it starts in the padding, so that must not lie too far off.
    constexpr int64_t kFarthest = int64_t{1} << 16;
    if (op.window.stride(i) != 1 || op.window.dilation(i) > kFarthest || margins[i].before > kFarthest) return {};
    if (filters[i + 2] > 1 || margins[i].before != 0 || margins[i].after != 0) sliding.push_back(i);
  }
  const auto axis = [&](size_t i, int64_t inner, int64_t size) {
    return TiledAxis{input[i + 1] * inner, output[i + 1] * inner,         margins[i].before * inner,
                     filters[i + 2],       op.window.dilation(i) * inner, size};
  };
  if (sliding.size() == 1) {
    const size_t i = sliding[0];
    const int64_t size = kLinePoints + 1 - filters[i + 2];
    if (size < 2 || size == kLinePoints) return {};
    return {{element_count(output, 0, i + 1),
             {},
             axis(i, element_count(output, i + 2, output.size() - 1), size),
             i == 0 ? size * op.window.dilation(0) : 1}};
  }
  if (margins.size() != 2 || filters[2] != 3 || filters[3] != 3) return {};
  const auto squares = [&](int64_t size) {
    return Tiling{output[0], axis(0, 1, size), axis(1, 1, size), size * op.window.dilation(0)};
  };
  return {squares(2), squares(4)};
}

}  // namespace offramp::cpu
