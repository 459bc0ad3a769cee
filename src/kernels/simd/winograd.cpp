#include "kernels/simd/activation.h"
#include "kernels/simd/matrix.h"
#include "kernels/simd/vector.h"

// A 2-D transform is the 1-D one down and then across.

namespace offramp::kernels::OFFRAMP_ISA {
namespace {

constexpr float kA = kWinograd4Points[0];
constexpr float kB = kWinograd4Points[1];
static_assert(kWinograd2Points[0] == 1);

/// x * factor + y
HWY_INLINE Vec fma(Vec x, float factor, Vec y) { return hn::MulAdd(x, splat(factor), y); }

/// A finite point's row holds the coefficients of the polynomial that is zero at the other finite points.
HWY_INLINE void to_points(const Vec (&d)[4], Vec (&p)[4]) {
  p[0] = d[2] - d[0];
  p[1] = d[2] + d[1];
  p[2] = d[2] - d[1];
  p[3] = d[3] - d[1];
}

HWY_INLINE void to_points(const Vec (&d)[6], Vec (&p)[6]) {
  const Vec even_a = fma(d[2], -kB * kB, d[4]);
  const Vec odd_a = fma(d[1], -kB * kB, d[3]);
  const Vec even_b = fma(d[2], -kA * kA, d[4]);
  const Vec odd_b = fma(d[1], -kA * kA, d[3]);
  p[0] = fma(fma(d[0], -kA * kA, d[2]), -kB * kB, even_b);
  p[1] = fma(odd_a, kA, even_a);
  p[2] = hn::NegMulAdd(odd_a, splat(kA), even_a);
  p[3] = fma(odd_b, kB, even_b);
  p[4] = hn::NegMulAdd(odd_b, splat(kB), even_b);
  p[5] = fma(odd_b, -kB * kB, fma(d[3], -kA * kA, d[5]));
}

HWY_INLINE void to_points(const Vec (&d)[8], Vec (&p)[8]) {
  constexpr float kSquares[] = {kWinogradLinePoints[0] * kWinogradLinePoints[0],
                                kWinogradLinePoints[1] * kWinogradLinePoints[1],
                                kWinogradLinePoints[2] * kWinogradLinePoints[2]};
  OFFRAMP_UNROLL for (int i = 0; i < 3; ++i) {
    const float q = kSquares[(i + 1) % 3];
    const float r = kSquares[(i + 2) % 3];
    const auto without_pair = [&](int from) { return fma(d[from], q * r, fma(d[from + 2], -(q + r), d[from + 4])); };
    const Vec odd = without_pair(1);
    const Vec even = without_pair(2);
    p[2 * i + 1] = fma(odd, kWinogradLinePoints[i], even);
    p[2 * i + 2] = fma(odd, -kWinogradLinePoints[i], even);
    if (i > 0) continue;
    p[0] = fma(without_pair(0), -kSquares[0], even);
    p[7] = fma(odd, -kSquares[0], without_pair(3));
  }
}

/// Output j is the sum of each point's product times that point to the power j.
HWY_INLINE void from_points(const Vec (&p)[4], Vec (&y)[2]) {
  y[0] = p[0] + (p[1] + p[2]);
  y[1] = p[3] + (p[1] - p[2]);
}

HWY_INLINE void from_points(const Vec (&p)[6], Vec (&y)[4]) {
  const Vec even_a = p[1] + p[2];
  const Vec odd_a = p[1] - p[2];
  const Vec even_b = p[3] + p[4];
  const Vec odd_b = p[3] - p[4];
  y[0] = p[0] + even_a + even_b;
  y[1] = fma(odd_a, kA, odd_b * splat(kB));
  y[2] = fma(even_a, kA * kA, even_b * splat(kB * kB));
  y[3] = fma(odd_a, kA * kA * kA, fma(odd_b, kB * kB * kB, p[5]));
}

template <int kPoints, bool kAtEdge, class Lanes>
HWY_INLINE void transform_square(const WinogradInput& tiles, int64_t start, float* to, Lanes lanes) {
  Vec down[kPoints][kPoints];
  OFFRAMP_UNROLL for (int x = 0; x < kPoints; ++x, start += tiles.pixels.pixel) {
    const uint32_t rows = tiles.columns >> x & 1 ? tiles.rows : 0;
    Vec column[kPoints];
    OFFRAMP_UNROLL for (int y = 0; y < kPoints; ++y) {
      column[y] = !kAtEdge || rows >> y & 1 ? lanes.read(tiles.image + (start + y * tiles.pixels.row)) : zero();
    }
    to_points(column, down[x]);
  }
  OFFRAMP_UNROLL for (int y = 0; y < kPoints; ++y) {
    Vec row[kPoints];
    Vec points[kPoints];
    OFFRAMP_UNROLL for (int x = 0; x < kPoints; ++x) row[x] = down[x][y];
    to_points(row, points);
    OFFRAMP_UNROLL for (int x = 0; x < kPoints; ++x, to += tiles.strides.point) store(points[x], to);
  }
}

template <bool kAtEdge, class Lanes>
HWY_INLINE void transform_line(const WinogradInput& tiles, int64_t start, float* to, Lanes lanes) {
  Vec pixels[8];
  Vec points[8];
  OFFRAMP_UNROLL for (int x = 0; x < 8; ++x, start += tiles.pixels.pixel) {
    pixels[x] = !kAtEdge || tiles.columns >> x & 1 ? lanes.read(tiles.image + start) : zero();
  }
  to_points(pixels, points);
  OFFRAMP_UNROLL for (int x = 0; x < 8; ++x, to += tiles.strides.point) store(points[x], to);
}

/// Each of these loops takes a copy of its arguments, which the stores cannot alias.
template <int kPoints, bool kAtEdge>
HWY_NOINLINE HWY_FLATTEN void transform_inputs(const WinogradInput& arguments) {
  const WinogradInput tiles = arguments;
  for (int64_t tile = 0; tile < tiles.tiles; ++tile) {
    for_vectors(tiles.channels, [&]<class Lanes>(int64_t channel, Lanes lanes) {
      const int64_t start = tiles.pixels.start + tile * tiles.pixels.tile + channel;
      float* to = tiles.points + tile * tiles.strides.tile + channel / kLanes * tiles.strides.vector;
      if constexpr (kPoints == 8) {
        transform_line<kAtEdge>(tiles, start, to, lanes);
      } else {
        transform_square<kPoints, kAtEdge>(tiles, start, to, lanes);
      }
    });
  }
}

/// Where the results of one tile go, for one vector of channels.
template <class Lanes>
struct Results {
  HWY_INLINE Results(const WinogradOutput& tiles, int64_t tile, int64_t channel, Lanes lanes)
      : tiles(tiles),
        lanes(lanes),
        bias(tiles.bias ? lanes.read(tiles.bias + channel) : zero()),
        bounds(tiles.activation),
        addend(tiles.addend_pixels.start + tile * tiles.addend_pixels.tile + channel),
        output(tiles.output + tiles.pixels.start + tile * tiles.pixels.tile + channel) {}

  HWY_INLINE void write(int64_t y, int64_t x, Vec sum) const {
    sum += bias;
    if (tiles.addend) {
      sum += lanes.read(tiles.addend + addend + y * tiles.addend_pixels.row + x * tiles.addend_pixels.pixel);
    }
    lanes.write(bounds(sum), output + y * tiles.pixels.row + x * tiles.pixels.pixel);
  }

  const WinogradOutput& tiles;
  Lanes lanes;
  Vec bias;
  Bounds bounds;
  int64_t addend;
  float* output;
};

template <int kPoints, class Lanes>
HWY_INLINE void restore_square(const WinogradOutput& tiles, const float* from, const Results<Lanes>& results) {
  constexpr int kSize = kPoints - 2;
  Vec across[kPoints][kSize];
  OFFRAMP_UNROLL for (int y = 0; y < kPoints; ++y) {
    Vec row[kPoints];
    OFFRAMP_UNROLL for (int x = 0; x < kPoints; ++x, from += tiles.strides.point) row[x] = load(from);
    from_points(row, across[y]);
  }
  OFFRAMP_UNROLL for (int x = 0; x < kSize; ++x) {
    if (x >= tiles.columns) break;
    Vec column[kPoints];
    Vec pixels[kSize];
    OFFRAMP_UNROLL for (int y = 0; y < kPoints; ++y) column[y] = across[y][x];
    from_points(column, pixels);
    OFFRAMP_UNROLL for (int y = 0; y < kSize; ++y) {
      if (y >= tiles.rows) break;
      results.write(y, x, pixels[y]);
    }
  }
}

template <class Lanes>
HWY_INLINE void restore_line(const WinogradOutput& tiles, const float* from, const Results<Lanes>& results) {
  const auto point = [&](int index) { return load(from + index * tiles.strides.point); };
  // What even and odd powers take of each pair of points.
  Vec pairs[2][3];
  OFFRAMP_UNROLL for (int i = 0; i < 3; ++i) {
    pairs[0][i] = point(2 * i + 1) + point(2 * i + 2);
    pairs[1][i] = point(2 * i + 1) - point(2 * i + 2);
  }
  static_assert(kWinogradLinePoints[1] == 1);
  float small = 1;
  float large = 1;
  OFFRAMP_UNROLL for (int x = 0; x < 7; ++x, small *= kWinogradLinePoints[0], large *= kWinogradLinePoints[2]) {
    if (x >= tiles.columns) break;
    Vec sum = fma(pairs[x % 2][2], large, fma(pairs[x % 2][0], small, pairs[x % 2][1]));
    if (x == 0) sum += point(0);
    if (x + 1 == tiles.size) sum += point(7);
    results.write(0, x, sum);
  }
}

template <int kPoints>
HWY_NOINLINE HWY_FLATTEN void transform_outputs(const WinogradOutput& arguments) {
  const WinogradOutput tiles = arguments;
  for (int64_t tile = 0; tile < tiles.tiles; ++tile) {
    for_vectors(tiles.channels, [&]<class Lanes>(int64_t channel, Lanes lanes) {
      const float* from = tiles.points + tile * tiles.strides.tile + channel / kLanes * tiles.strides.vector;
      const Results<Lanes> results(tiles, tile, channel, lanes);
      if constexpr (kPoints == 8) {
        restore_line(tiles, from, results);
      } else {
        restore_square<kPoints>(tiles, from, results);
      }
    });
    for (int64_t y = 0; y < tiles.rows && !Bounds::suffice_for(tiles.activation); ++y) {
      float* row = tiles.output + tiles.pixels.start + tile * tiles.pixels.tile + y * tiles.pixels.row;
      activate_rows(tiles.activation, row, tiles.columns, tiles.channels, tiles.pixels.pixel);
    }
  }
}

}  // namespace

template <int kPoints>
void winograd_input(const WinogradInput& tiles) {
  constexpr uint32_t kAll = (1 << kPoints) - 1;
  const bool interior = tiles.columns == kAll && (kPoints == 8 || tiles.rows == kAll);
  interior ? transform_inputs<kPoints, false>(tiles) : transform_inputs<kPoints, true>(tiles);
}

template <int kPoints>
void winograd_output(const WinogradOutput& tiles) {
  transform_outputs<kPoints>(tiles);
}

template void winograd_input<4>(const WinogradInput&);
template void winograd_input<6>(const WinogradInput&);
template void winograd_input<8>(const WinogradInput&);
template void winograd_output<4>(const WinogradOutput&);
template void winograd_output<6>(const WinogradOutput&);
template void winograd_output<8>(const WinogradOutput&);

}  // namespace offramp::kernels::OFFRAMP_ISA
