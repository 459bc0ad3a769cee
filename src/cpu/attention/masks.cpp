#include "cpu/attention/masks.h"

#include <cstring>

#include "kernels/matrix.h"
#include "kernels/vector.h"

namespace offramp::cpu {
namespace {

/// Of `count` rows or columns, those that differ.
int64_t distinct(int64_t count, int64_t stride) { return stride == 0 ? 1 : count; }

/// The keys up to the last for which `shows(column)`.
template <class Shows>
int64_t keys_until_last(int64_t keys, int64_t step, const Shows& shows) {
  while (keys > 0 && !shows((keys - 1) * step)) --keys;
  return keys;
}

}  // namespace

int64_t TileMasks::visible_keys(float fill) const {
  // The last query tends to see the most, so one look at it settles most tiles.
  int64_t visible = keys;
  if (bias.data && bias.at(queries - 1, keys - 1) <= kHidingScore && (!mask.data || fill <= kHidingScore)) {
    std::array<float, kTileKeys> greatest;
    kernels.vector.reduce_columns(kernels::Reduction::max, bias.data, bias.stride, greatest.data(),
                                  distinct(queries, bias.stride), distinct(keys, bias.step));
    visible = keys_until_last(keys, bias.step, [&](int64_t column) { return !(greatest[column] <= kHidingScore); });
  }
  if (mask.data && !mask.at(queries - 1, keys - 1) && fill <= kHidingScore) {
    std::array<uint8_t, kTileKeys> any{};
    const int64_t columns = distinct(keys, mask.step);
    for (int64_t query = 0; query < distinct(queries, mask.stride); ++query) {
      const uint8_t* row = &mask.at(query);
      for (int64_t column = 0; column < columns; ++column) any[column] |= row[column];
    }
    visible = keys_until_last(visible, mask.step, [&](int64_t column) { return any[column] != 0; });
  }
  return visible;
}

const float* TileMasks::bias_by_key(int64_t width, float* to) const {
  if (!bias.data) return nullptr;
  if (bias.at(0, keys - 1) == 0 && kernels.matrix.magnitude(bias.data, bias.stride, distinct(queries, bias.stride),
                                                            distinct(keys, bias.step)) == 0) {
    return nullptr;
  }
  if (bias.stride == 0) {
    for (int64_t key = 0; key < keys; ++key) std::fill_n(to + key * width, width, bias.at(0, key));
    return to;
  }
  if (queries < width) std::fill_n(to, keys * width, 0.0F);
  kernels.vector.transpose(bias.data, bias.stride, to, width, distinct(keys, bias.step), queries);
  for (int64_t key = distinct(keys, bias.step); key < keys; ++key) std::copy_n(to, width, to + key * width);
  return to;
}

const uint32_t* TileMasks::mask_by_key(int64_t width, uint32_t* to) const {
  if (!mask.data) return nullptr;
  bool hides = false;
  for (int64_t query = 0; query < distinct(queries, mask.stride) && !hides; ++query) {
    hides = std::memchr(&mask.at(query), 0, distinct(keys, mask.step)) != nullptr;
  }
  if (!hides) return nullptr;

  // By way of rows that are whole words.
  const int64_t words = ceil_div(keys, sizeof(uint32_t));
  uint32_t* rows = to + words * width;
  std::fill_n(rows, words * width, 0);
  for (int64_t query = 0; query < queries; ++query) {
    uint32_t* row = rows + query * words;
    mask.step == 0 ? std::memset(row, mask.at(query), keys) : std::memcpy(row, &mask.at(query), keys);
  }
  kernels.vector.transpose(rows, words, to, width, words, width);
  return to;
}

}  // namespace offramp::cpu
