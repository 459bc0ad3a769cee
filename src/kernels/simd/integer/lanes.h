#pragma once

#include "kernels/integer.h"

// The integer loops are written once, on the compiler's vector types and on a few functions that each architecture's
// header defines. They are compiled for each instruction set under the rules in kernels/simd/simd.h. Highway is of
// little use here: version 1.0.3 has none of the dot products of bytes, nor packs that stay within 128 bits.

#define OFFRAMP_INLINE inline __attribute__((always_inline))
// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define OFFRAMP_UNROLL _Pragma("GCC unroll 32")

namespace offramp::kernels::OFFRAMP_ISA::integer {

// Highway's flag marks the scalar set here too.
#if !defined(HWY_COMPILE_ONLY_SCALAR) && defined(__AVX512BW__)
constexpr int64_t kBytes = 64;
#elif !defined(HWY_COMPILE_ONLY_SCALAR) && defined(__AVX2__)
constexpr int64_t kBytes = 32;
#else
constexpr int64_t kBytes = 16;
#endif
constexpr int64_t kLanes = kBytes / 4;

using Bytes = uint8_t __attribute__((vector_size(kBytes)));
using Shorts = uint16_t __attribute__((vector_size(kBytes)));
using Ints = int32_t __attribute__((vector_size(kBytes)));
/// Sums are unsigned, so that they may wrap on their way.
using Words = uint32_t __attribute__((vector_size(kBytes)));
using Floats = float __attribute__((vector_size(kBytes)));

/// What a vector of bytes widens to. They are *interleaved* where each 128 bits of the bytes have gone to the same 128
/// bits of the four, which is what x86 does cheaply.
template <class V>
struct Four {
  V parts[4];

  OFFRAMP_INLINE V& operator[](int index) { return parts[index]; }
  OFFRAMP_INLINE const V& operator[](int index) const { return parts[index]; }
};

/// Adding this to a small float leaves no bits for a fraction, and so rounds it to even.
constexpr float kNoFraction = 0x1.8p23F;

constexpr int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

template <class To, class From>
OFFRAMP_INLINE To as(From value) {
  return __builtin_bit_cast(To, value);
}

template <class V>
OFFRAMP_INLINE V load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
OFFRAMP_INLINE void store(V value, void* to) {
  __builtin_memcpy(to, &value, sizeof value);
}

/// Subtracting zero keeps the sign of a float's zero, which adding it would not.
template <class V, class T>
OFFRAMP_INLINE V splat(T value) {
  return value - V{};
}

OFFRAMP_INLINE Floats to_floats(Words value) { return __builtin_convertvector(as<Ints>(value), Floats); }
OFFRAMP_INLINE Bytes lesser(Bytes a, Bytes b) { return a < b ? a : b; }
OFFRAMP_INLINE Bytes greater(Bytes a, Bytes b) { return a > b ? a : b; }

/// Copies fewer than `2 * kPiece` bytes, without a call.
template <int64_t kPiece = kBytes>
OFFRAMP_INLINE void copy_few(const uint8_t* from, uint8_t* to, int64_t count) {
  if (count >= kPiece) {
    __builtin_memcpy(to, from, kPiece);
    if (count > kPiece) __builtin_memcpy(to + count - kPiece, from + count - kPiece, kPiece);
  } else if constexpr (kPiece > 1) {
    copy_few<kPiece / 2>(from, to, count);
  }
}

}  // namespace offramp::kernels::OFFRAMP_ISA::integer
