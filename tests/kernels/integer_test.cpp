#include "kernels/integer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "kernels/table.h"
#include "support/tensors.h"

namespace offramp::kernels {
namespace {

using Bytes = std::vector<uint8_t>;

/// A third of them are at the ends of uint8's range or of int8's.
Bytes random_bytes(int64_t count, uint32_t seed) {
  std::mt19937 generator(seed);
  Bytes bytes(count);
  for (uint8_t& byte : bytes) byte = generator() % 3 == 0 ? Bytes{0, 127, 128, 255}[generator() % 4] : generator();
  return bytes;
}

template <class T>
class Guarded {
 public:
  explicit Guarded(const std::vector<T>& values)
      : memory_(Tensor::from({static_cast<int64_t>(values.size())}, values)) {}

  T* data() const { return memory_.data<T>(); }
  std::vector<T> values() const { return {data(), data() + memory_.tensor().size()}; }

 private:
  test::GuardedTensor memory_;
};

constexpr Rounding kRoundings[] = {{}, {.zero = 131, .flip = 0x80}, {.zero = 7, .least = 7, .greatest = 200}};

uint8_t plain_round(float steps, const Rounding& rounding) {
  const float value = std::isnan(steps) ? 0 : std::nearbyint(steps) + static_cast<float>(rounding.zero);
  return static_cast<uint8_t>(std::clamp<float>(value, rounding.least, rounding.greatest)) ^ rounding.flip;
}

float centred(uint8_t byte, const Scaling& scaling) { return static_cast<float>((byte ^ scaling.flip) - scaling.zero); }

class Integers : public testing::TestWithParam<size_t> {
 protected:
  int input(uint8_t byte) const { return kernels.signed_inputs ? static_cast<int8_t>(byte) : byte; }

  /// `weights` are [quad][column][4], and those after the whole quads are in `runs`.
  void check_product(int64_t rows, int64_t vectors, const Bytes& a, const std::vector<int8_t>& weights,
                     const std::vector<int32_t>& runs) const {
    const int64_t quad_bytes = 4 * vectors * kernels.lanes;
    const auto quads = static_cast<int64_t>(weights.size()) / quad_bytes;
    const int64_t whole = quads - std::accumulate(runs.begin(), runs.end(), 0);
    std::vector<int8_t> packed;
    for (int64_t half = 0; kernels.short_sums && half < 2; ++half) {
      for (int64_t i = half; i < whole * quad_bytes; i += 2) {
        packed.insert(packed.end(), {weights[i], static_cast<int8_t>(weights[i] < 0 ? -1 : 0)});
      }
    }
    packed.insert(packed.end(), weights.begin() + (kernels.short_sums ? whole * quad_bytes : 0), weights.end());

    Ints a_rows(rows);
    std::vector<int32_t> offsets(quads);
    std::vector<int32_t> initial(kStripColumns);
    for (int64_t row = 0; row < rows; ++row) a_rows[row] = row * 5;
    for (int64_t quad = 0; quad < quads; ++quad)
      offsets[quad] = static_cast<int32_t>(a.size() - a_rows.back() - 4 - quad * 3);
    std::iota(initial.begin(), initial.end(), -1000);
    std::vector<int32_t> expected(rows * kStripColumns, 77);
    const Guarded sums(expected);
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(initial.begin(), quad_bytes / 4, &expected[row * kStripColumns]);
      for (int64_t i = 0; i < weights.size(); ++i) {
        expected[row * kStripColumns + i % quad_bytes / 4] +=
            input(a[a_rows[row] + offsets[i / quad_bytes] + i % 4]) * weights[i];
      }
    }
    const Guarded left(a);
    const Guarded right(packed);
    const auto* b = reinterpret_cast<const std::byte*>(right.data());
    const auto bytes = static_cast<int64_t>(packed.size());
    kernels.multiply({rows, vectors, left.data(), a_rows.data(), offsets.data(), b, bytes, whole, runs.data(),
                      static_cast<int64_t>(runs.size()), initial.data(), sums.data(), b, bytes});
    EXPECT_EQ(sums.values(), expected) << rows << " rows, " << vectors << " vectors";
  }

  /// Two rows of three windows, and the input that they may read.
  ByteWindows windows(int64_t channels, const Ints& taps, const Guarded<uint8_t>& x, const Guarded<uint8_t>& y) const {
    return {x.data(), taps.data(), static_cast<int64_t>(taps.size()), 2, 50, 3, 7,
            channels, y.data(),    kRoundings[channels % 3]};
  }
  Bytes window_input(int64_t channels, const Ints& taps) const {
    return random_bytes(64 + taps.back() + round_up(channels, 4 * kernels.lanes), channels);
  }
  static int64_t window_start(int64_t i, int64_t channels) {
    return i / channels / 3 * 50 + i / channels % 3 * 7 + i % channels;
  }

  const IntegerKernels& kernels = supported_tables()[GetParam()].integer;
  /// Every tail after none and after one vector of bytes.
  const int64_t longest = 8 * kernels.lanes + 1;
};

TEST_P(Integers, MultiplyAtEveryTileSize) {
  for (int64_t vectors = 1; vectors <= kernels.panel_vectors; ++vectors) {
    for (int64_t rows = 1; rows <= 2 * kernels.tile_rows + 1; ++rows) {
      const int64_t quad_bytes = 4 * vectors * kernels.lanes;
      const Bytes bytes = random_bytes((rows % 4 + 6) * quad_bytes, rows);
      std::vector<int8_t> weights(bytes.begin(), bytes.end());
      for (size_t i = rows % 4 * quad_bytes; kernels.short_sums && i < weights.size(); ++i) weights[i] /= 7;
      check_product(rows, vectors, random_bytes(100, vectors), weights,
                    kernels.short_sums ? std::vector{3, 2, 1} : std::vector<int32_t>{});
    }
  }
}

TEST_P(Integers, ExtremeProductsDoNotSaturate) {
  const int64_t quad_bytes = 4 * kernels.panel_vectors * kernels.lanes;
  for (const uint8_t x : {127, 128, 255}) {
    for (const int8_t weight : {-128, 127}) {
      check_product(7, kernels.panel_vectors, Bytes(200, x), std::vector(40 * quad_bytes, weight), {});
    }
    for (const int8_t weight : {-kShortSumWeight / 8, kShortSumWeight / 8}) {
      if (kernels.short_sums)
        check_product(7, kernels.panel_vectors, Bytes(200, x), std::vector(8 * quad_bytes, weight), {4, 4});
    }
  }
}

TEST_P(Integers, MultiplyStagedRowsAtEveryTileSize) {
  if (!kernels.staged) GTEST_SKIP() << "this set reads its rows in place";
  const StagedKernels& staged = *kernels.staged;
  const Ints taps{0, 70, 3};
  for (int64_t rows = 1; rows <= kSumRows / staged.tile_rows * staged.tile_rows; rows += rows < 18 ? 1 : 14) {
    const int64_t vectors = rows / 2 % staged.panel_vectors + 1;
    const int64_t columns = vectors * kernels.lanes;
    const int64_t depth = rows % 16 < 2 ? 150 + rows : rows + 5;
    const int64_t padded = round_up(depth, staged.tap_step);
    const int64_t stride = round_up(3 * padded, staged.depth_step);
    const Bytes a = random_bytes((rows - 1) * 5 + 70 + depth, rows);
    const Bytes weights = random_bytes(3 * depth * columns, 1);
    Ints a_rows = iota(rows);
    for (int64_t& row : a_rows) row *= 5;
    std::vector<int32_t> initial(columns);
    std::iota(initial.begin(), initial.end(), -1000);
    Bytes packed(stride * columns);
    std::vector<int32_t> expected;
    for (int64_t i = 0; i < rows * columns; ++i) {
      int32_t& sum = expected.emplace_back(initial[i % columns]);
      for (int64_t k = 0; k < 3 * depth; ++k) {
        const int64_t at = k / depth * padded + k % depth;
        const uint8_t weight = weights[k * columns + i % columns];
        packed[(at / staged.column_bytes * columns + i % columns) * staged.column_bytes + at % staged.column_bytes] =
            weight;
        sum += input(a[a_rows[i / columns] + taps[k / depth] + k % depth]) * static_cast<int8_t>(weight);
      }
    }
    const Guarded gathered(Bytes(round_up(rows, staged.tile_rows) * stride + 4 * kernels.lanes, 99));
    const Guarded right(packed);
    const Guarded sums{std::vector<int32_t>(round_up(rows, staged.tile_rows) * kStripColumns)};
    const auto* b = reinterpret_cast<const std::byte*>(right.data());
    staged.stage({Guarded(a).data(), a_rows.data(), rows, taps.data(), 3, depth, gathered.data(), stride});
    staged.begin();
    staged.multiply({rows, vectors, gathered.data(), nullptr, nullptr, b, stride * columns, stride / 4, nullptr, 0,
                     initial.data(), sums.data(), b, stride * columns, stride});
    staged.end();
    std::vector<int32_t> found(rows * columns);
    for (int64_t i = 0; i < rows * columns; ++i) found[i] = sums.data()[i / columns * kStripColumns + i % columns];
    EXPECT_EQ(found, expected) << rows << " rows";
  }
}

TEST_P(Integers, RequantiseAndAddIsTheTwoInTurn) {
  constexpr int64_t kRows = 5;
  std::mt19937 generator(1);
  std::vector<int32_t> sums(kRows * kStripColumns);
  for (int32_t& sum : sums) sum = static_cast<int32_t>(generator() % 800) - 400;
  const std::vector<float> scales(kStripColumns, 0.5F);
  std::vector<float> biases(kStripColumns);
  biases[1] = NAN;
  biases[2] = 1e20F;
  for (int64_t columns = 1; columns <= kStripColumns; ++columns) {
    const Sums given{sums.data(), kRows, columns, scales.data(), biases.data()};
    const Rounding& rounding = kRoundings[columns % 3];
    const Bytes other = random_bytes(kRows * columns, columns);
    const Guarded y(other);
    // With these scales, many sums are near a half, where the order of the operands shows.
    const ByteResidual residual{y.data(), {0.3F, 3, 0x80}, 0.1F, columns % 2 == 0, {.zero = 100, .bounded = true}};
    const Guarded expected(other);
    kernels.requantise(given, rounding, expected.data(), columns);
    ByteRows first{expected.data(), columns, false, {residual.product_scale, rounding.zero, rounding.flip}};
    ByteRows second{other.data(), columns, false, residual.scaling};
    if (residual.comes_first) std::swap(first, second);
    kernels.add(first, second, {.zero = 100}, expected.data(), columns, kRows, columns);
    kernels.requantise_and_add(given, rounding, residual, y.data(), columns);
    EXPECT_EQ(y.values(), expected.values()) << columns << " columns";
  }
}

TEST_P(Integers, FinishSumsAtEveryWidth) {
  std::mt19937 generator(1);
  const auto below = [&](int limit) { return static_cast<int32_t>(generator() % (2 * limit)) - limit; };
  for (int64_t columns = 1; columns <= kStripColumns; ++columns) {
    std::vector<int32_t> sums(2 * kStripColumns);
    std::vector<int32_t> zeros(kStripColumns);
    std::vector<float> scales(kStripColumns);
    std::vector<float> biases = test::random_floats(kStripColumns, columns);
    for (int32_t& sum : sums) sum = generator() % 8 == 0 ? below(1 << 29) : below(400);
    for (int64_t i = 0; i < kStripColumns; ++i) {
      zeros[i] = below(128);
      scales[i] = std::array{0.5F, 0.37F, 1e3F}[i % 3];
      if (i % 3 == 0) biases[i] = 0;  // so that half of these are ties
    }
    Rounding rounding = kRoundings[columns % 3];
    rounding.bounded = columns % 2 == 0;
    for (float& scale : scales) scale = rounding.bounded ? std::min(scale, 1.5F) : scale;
    const std::vector<float> addend = test::random_floats(2 * columns, 2);
    const int32_t row_sums[] = {1000, -33};
    Bytes bytes(2 * columns);
    std::vector<float> floats(2 * columns);
    const Guarded requantised(bytes);
    const Guarded rescaled(addend);
    const Guarded corrected(sums);
    kernels.requantise({sums.data(), 2, columns, scales.data(), biases.data()}, rounding, requantised.data(), columns);
    kernels.rescale({sums.data(), 2, columns, scales.data(), biases.data()}, rescaled.data(), columns, rescaled.data(),
                    columns);
    kernels.subtract_zeros(row_sums, zeros.data(), corrected.data(), 2, columns);
    for (int64_t i = 0; i < 2 * columns; ++i) {
      const int64_t place = i / columns * kStripColumns + i % columns;
      const float value = std::fma(static_cast<float>(sums[place]), scales[i % columns], biases[i % columns]);
      bytes[i] = plain_round(value, rounding);
      floats[i] = value + addend[i];
      EXPECT_EQ(corrected.data()[place], sums[place] - row_sums[i / columns] * zeros[i % columns]);
    }
    EXPECT_EQ(requantised.values(), bytes);
    EXPECT_EQ(rescaled.values(), floats);
  }
}

TEST_P(Integers, DepthwiseAtEveryWidth) {
  const int64_t block = 4 * kernels.lanes;
  const int64_t group = kernels.tap_group;
  for (int64_t channels = 1; channels <= longest; ++channels) {
    Ints taps = iota(channels % 2 == 0 ? 9 : channels % 13 + 1);
    for (int64_t& tap : taps) tap *= 11;
    const Bytes random = random_bytes(channels * taps.size(), 3);
    const auto weight = [&](int64_t channel, int64_t tap) {
      return tap < taps.size() ? static_cast<int8_t>(random[channel * taps.size() + tap]) * (group == 4 ? 1 : 2) : 0;
    };
    std::vector<std::byte> packed;
    const auto put = [&](auto value) {
      const auto* first = reinterpret_cast<const std::byte*>(&value);
      packed.insert(packed.end(), first, first + sizeof value);
    };
    for (int64_t first = 0; first < channels; first += block) {
      const auto channel = [&](int64_t i) {
        return (first + i % kernels.lanes / 4 * 16 + i / kernels.lanes * 4 + i % 4) % channels;
      };
      for (int64_t i = 0; i < block; ++i) put(static_cast<int32_t>(channel(i) * 9));
      for (int64_t i = 0; i < block; ++i) put(0.1F / static_cast<float>(channel(i) + 30));
      for (int64_t i = 0; i < block; ++i) put(static_cast<float>(channel(i)));
      for (int64_t i = 0; i < round_up(static_cast<int64_t>(taps.size()), group) * block; ++i) {
        const int value = weight(channel(i / group % block), i / group / block * group + i % group);
        group == 4 ? put(static_cast<int8_t>(value)) : put(static_cast<int16_t>(value));
      }
    }
    Bytes expected(6 * channels);
    const Guarded x(window_input(channels, taps));
    const Guarded y(expected);
    kernels.depthwise(windows(channels, taps, x, y), packed.data());
    for (int64_t i = 0; i < expected.size(); ++i) {
      const int64_t c = i % channels;
      int64_t sum = c * 9;
      for (int64_t t = 0; t < taps.size(); ++t)
        sum += input(x.data()[window_start(i, channels) + taps[t]]) * weight(c, t);
      expected[i] =
          plain_round(std::fma(static_cast<float>(sum), 0.1F / static_cast<float>(c + 30), static_cast<float>(c)),
                      kRoundings[channels % 3]);
    }
    EXPECT_EQ(y.values(), expected) << channels << " channels";
  }
}

TEST_P(Integers, PoolAtEveryWidth) {
  const Ints taps{0, 5, 9, 30};
  const float row_counts[] = {1, 2};
  const float pixel_counts[] = {2, 3, 1};
  for (int64_t channels = 1; channels <= longest; ++channels) {
    Bytes greatest(6 * channels);
    Bytes means(6 * channels);
    const Guarded x(window_input(channels, taps));
    const Guarded y(greatest);
    for (int64_t i = 0; i < means.size(); ++i) {
      int sum = 0;
      for (const int64_t tap : taps) {
        greatest[i] = std::max(greatest[i], x.data()[window_start(i, channels) + tap]);
        sum += x.data()[window_start(i, channels) + tap] - 100;
      }
      greatest[i] ^= kRoundings[channels % 3].flip;
      const float count = row_counts[i / channels / 3] * pixel_counts[i / channels % 3];
      means[i] = plain_round(static_cast<float>(sum) * 0.75F / count, kRoundings[channels % 3]);
    }
    kernels.max_pool(windows(channels, taps, x, y));
    EXPECT_EQ(y.values(), greatest);
    kernels.average_pool(windows(channels, taps, x, y), {100, 0.75F, row_counts, pixel_counts});
    EXPECT_EQ(y.values(), means);
  }
}

TEST_P(Integers, AddAndMultiplyAtEveryWidth) {
  for (int64_t columns = 1; columns <= longest; ++columns) {
    const bool repeats = columns % 4 == 0;
    const Guarded a(random_bytes(2 * columns, 1));
    const Guarded b(random_bytes(repeats ? 2 : columns, 2));
    const ByteRows left{a.data(), columns, false, {0.5F, 120, 0}};
    const ByteRows right{b.data(), repeats ? 1 : 0, repeats, {columns % 2 == 0 ? -0.5F : 0.013F, 3, 0x80}};
    const Rounding& rounding = kRoundings[columns % 3];
    Bytes sums(2 * columns);
    Bytes products(2 * columns);
    const Guarded y(sums);
    for (int64_t i = 0; i < 2 * columns; ++i) {
      const float p = centred(a.data()[i], left.scaling);
      const float q = centred(b.data()[repeats ? i / columns : i % columns], right.scaling);
      sums[i] = plain_round(std::fma(p, left.scaling.scale, q * right.scaling.scale), rounding);
      products[i] = plain_round(p * q * (left.scaling.scale * right.scaling.scale), rounding);
    }
    kernels.add(left, right, rounding, y.data(), columns, 2, columns);
    EXPECT_EQ(y.values(), sums);
    kernels.mul(left, right, rounding, y.data(), columns, 2, columns);
    EXPECT_EQ(y.values(), products);
  }
}

TEST_P(Integers, MapBytesAtEveryLength) {
  const Guarded table(random_bytes(256, 0));
  const Scaling scaling{0.3F, 200, 0x80};
  for (int64_t count = 1; count <= longest; ++count) {
    const Bytes bytes = random_bytes(count, count);
    const Guarded x(bytes);
    const Guarded found(bytes);
    const Guarded flipped(bytes);
    const Guarded reals{std::vector<float>(count)};
    kernels.look_up(table.data(), x.data(), found.data(), count);
    kernels.flip(0x80, flipped.data(), flipped.data(), count);
    kernels.dequantise(x.data(), scaling, reals.data(), count);
    for (int64_t i = 0; i < count; ++i) {
      EXPECT_EQ(found.data()[i], table.data()[bytes[i]]);
      EXPECT_EQ(flipped.data()[i], bytes[i] ^ 0x80);
      EXPECT_EQ(reals.data()[i], centred(bytes[i], scaling) * scaling.scale);
    }
  }
}

TEST_P(Integers, QuantiseRoundsHalvesToEvenAndSaturates) {
  const float special[] = {0.25F, 0.75F, -0.25F, -0.75F, 1.25F, NAN, INFINITY, -INFINITY, 3e9F, -3e9F, 4e4F, -4e4F};
  for (int64_t count = 1; count <= longest; ++count) {
    std::vector<float> values = test::random_floats(count, count);
    for (int64_t i = 0; i < count; ++i) values[i] = i % 2 == 0 ? special[(i / 2 + count) % 12] : values[i] * 150;
    const float scale = count % 2 == 0 ? 0.5F : 0.7F;
    const Rounding& rounding = kRoundings[count % 3];
    Bytes expected(count);
    const Guarded y(expected);
    for (int64_t i = 0; i < count; ++i) expected[i] = plain_round(values[i] / scale, rounding);
    kernels.quantise(Guarded(values).data(), scale, rounding, y.data(), count);
    EXPECT_EQ(y.values(), expected);
  }
}

TEST_P(Integers, QuantiseRoundsAsADivisionDoesBesideEveryHalf) {
  for (const float scale : {0.7F, 0.013F, 3.0F, 1e-39F, 1e36F, -0.3F}) {
    // Each value is alone among zeros, so that no neighbour forces the division on it.
    std::vector<float> values(255 * 3 * 4 * kernels.lanes);
    Bytes expected(values.size(), 128);
    for (int64_t i = 0; i < 255 * 3; ++i) {
      const float half = (static_cast<float>(i % 255) - 127.5F) * scale;
      const int64_t place = i * 4 * kernels.lanes + i % (4 * kernels.lanes);
      values[place] = std::nextafter(half, std::array{-INFINITY, half, INFINITY}[i / 255]);
      expected[place] = plain_round(values[place] / scale, {.zero = 128});
    }
    Bytes found(values.size());
    kernels.quantise(values.data(), scale, {.zero = 128}, found.data(), static_cast<int64_t>(values.size()));
    EXPECT_EQ(found, expected) << scale;
  }
}

INSTANTIATE_TEST_SUITE_P(On, Integers, testing::Range<size_t>(0, supported_tables().size()),
                         [](const auto& given) { return std::string(supported_tables()[given.param].name); });

}  // namespace
}  // namespace offramp::kernels
