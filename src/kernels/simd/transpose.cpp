#include "kernels/simd/vector.h"

namespace offramp::kernels::OFFRAMP_ISA {
namespace {

constexpr int64_t kBytes = 4;

struct Transposition {
  const uint8_t* x;
  int64_t x_stride;
  uint8_t* y;
  int64_t y_stride;
  int64_t rows;
  int64_t columns;

  const uint8_t* from(int64_t row, int64_t column) const { return x + (column * x_stride + row) * kBytes; }
  uint8_t* to(int64_t row, int64_t column) const { return y + (row * y_stride + column) * kBytes; }
};

void transpose_elements(Transposition job) {
  constexpr int64_t kTile = 16;
  for (int64_t first = 0; first < job.columns; first += kTile) {
    for (int64_t row = 0; row < job.rows; ++row) {
      for (int64_t column = first; column < smaller(first + kTile, job.columns); ++column) {
        __builtin_memcpy(job.to(row, column), job.from(row, column), kBytes);
      }
    }
  }
}

#if HWY_TARGET != HWY_SCALAR

// Where a size is not a multiple of a tile's, the last tile steps back to overlap the one before it.

using Words = hn::ScalableTag<uint32_t>;

template <class D>
HWY_INLINE hn::Vec<D> load_words(D words, const uint8_t* from) {
  return hn::BitCast(words, hn::LoadU(hn::Repartition<uint8_t, D>(), from));
}

template <class V>
HWY_INLINE void store_words(V value, uint8_t* to) {
  constexpr hn::Repartition<uint8_t, hn::DFromV<V>> kAsBytes;
  hn::StoreU(hn::BitCast(kAsBytes, value), kAsBytes, to);
}

/// Four words for each 128-bit block, from places `stride` bytes apart. Loads are cheaper than shuffles across blocks.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D words, const uint8_t* from, int64_t stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return load_words(words, from);
  } else {
    constexpr hn::Half<D> kHalf;
    const uint8_t* upper = from + hn::MaxLanes(kHalf) / 4 * stride;
    return hn::Combine(words, load_blocks(kHalf, upper, stride), load_blocks(kHalf, from, stride));
  }
}

/// Writes four rows of one vector each. Strides are in bytes.
template <class D>
HWY_INLINE void transpose_tile(D words, const uint8_t* x, int64_t x_stride, uint8_t* y, int64_t y_stride) {
  const auto part = [&](int k) { return load_blocks(words, x + k * x_stride, 4 * x_stride); };
  const auto a = part(0), b = part(1), c = part(2), d = part(3);
  const auto ac_low = hn::InterleaveLower(words, a, c), ac_high = hn::InterleaveUpper(words, a, c);
  const auto bd_low = hn::InterleaveLower(words, b, d), bd_high = hn::InterleaveUpper(words, b, d);
  store_words(hn::InterleaveLower(words, ac_low, bd_low), y);
  store_words(hn::InterleaveUpper(words, ac_low, bd_low), y + y_stride);
  store_words(hn::InterleaveLower(words, ac_high, bd_high), y + 2 * y_stride);
  store_words(hn::InterleaveUpper(words, ac_high, bd_high), y + 3 * y_stride);
}

template <class D>
HWY_FLATTEN void transpose_tiles(D words, Transposition job) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  constexpr int64_t kBand = 16;  // of rows: one cache line of each of x's
  for (int64_t band = 0; band < job.rows; band += kBand) {
    for (int64_t column = 0; column < job.columns; column += kWidth) {
      const int64_t left = smaller(column, job.columns - kWidth);
      const int64_t rows = smaller(kBand, job.rows - band);
      const uint8_t* x = job.from(band, left);
      uint8_t* y = job.to(band, left);
      const int64_t y_stride = job.y_stride * kBytes;
      const auto tile = [&](int64_t row) {
        transpose_tile(words, x + row * kBytes, job.x_stride * kBytes, y + row * y_stride, y_stride);
      };
      if (rows == kBand) {
        tile(0), tile(4), tile(8), tile(12);
      } else {
        for (int64_t row = 0; row < rows; row += 4) tile(smaller(row, rows - 4));
      }
    }
  }
}

/// Two or three planes into pixels.
void interleave(Transposition job) {
  constexpr Words kWords;
  for (int64_t next = 0; next < job.rows; next += kLanes) {
    const int64_t row = smaller(next, job.rows - kLanes);
    const auto plane = [&](int column) { return load_words(kWords, job.from(row, column)); };
    auto* to = reinterpret_cast<uint32_t*>(job.to(row, 0));
    if (job.columns == 2) {
      hn::StoreInterleaved2(plane(0), plane(1), kWords, to);
    } else {
      hn::StoreInterleaved3(plane(0), plane(1), plane(2), kWords, to);
    }
  }
}

/// Pixels into two or three planes.
void deinterleave(Transposition job) {
  constexpr Words kWords;
  for (int64_t next = 0; next < job.columns; next += kLanes) {
    const int64_t column = smaller(next, job.columns - kLanes);
    const auto* from = reinterpret_cast<const uint32_t*>(job.from(0, column));
    hn::Vec<Words> first, second, third;
    if (job.rows == 2) {
      hn::LoadInterleaved2(kWords, from, first, second);
    } else {
      hn::LoadInterleaved3(kWords, from, first, second, third);
      store_words(third, job.to(2, column));
    }
    store_words(first, job.to(0, column));
    store_words(second, job.to(1, column));
  }
}

#endif

}  // namespace

void transpose(const void* x, int64_t x_stride, void* y, int64_t y_stride, int64_t rows, int64_t columns) {
  const Transposition job{static_cast<const uint8_t*>(x), x_stride, static_cast<uint8_t*>(y), y_stride, rows, columns};
#if HWY_TARGET != HWY_SCALAR
  if (rows >= 4 && columns >= kLanes) return transpose_tiles(Words(), job);
  if (rows >= 4 && columns >= 4) return transpose_tiles(hn::Full128<uint32_t>(), job);
  if ((columns == 2 || columns == 3) && y_stride == columns && rows >= kLanes) return interleave(job);
  if ((rows == 2 || rows == 3) && x_stride == rows && columns >= kLanes) return deinterleave(job);
#endif
  transpose_elements(job);
}

void interleave_bytes(const void* x, int64_t x_stride, void* y, int64_t pixels) {
  constexpr hn::ScalableTag<uint8_t> kAsBytes;
  constexpr int64_t kCount = hn::MaxLanes(kAsBytes);
  const auto* from = static_cast<const uint8_t*>(x);
  auto* to = static_cast<uint8_t*>(y);
  int64_t i = 0;
  for (; i + kCount <= pixels; i += kCount) {
    const auto plane = [&](int64_t index) { return hn::LoadU(kAsBytes, from + index * x_stride + i); };
    hn::StoreInterleaved3(plane(0), plane(1), plane(2), kAsBytes, to + 3 * i);
  }
  for (; i < pixels; ++i) {
    for (int64_t plane = 0; plane < 3; ++plane) to[3 * i + plane] = from[plane * x_stride + i];
  }
}

}  // namespace offramp::kernels::OFFRAMP_ISA
