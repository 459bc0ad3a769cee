#pragma once

#include "cpu/attention/attention.h"

namespace offramp::cpu {

/// The most keys in a tile of scores. It is the same on every instruction set, so that all round alike.
constexpr int64_t kTileKeys = 64;

/// A bias or a fill from here down hides its key, unless the other scores are as far out.
constexpr float kHidingScore = -1e30F;

/// The bias and the mask of one tile of scores.
struct TileMasks {
  const kernels::Table& kernels;
  HeadRows<const float> bias;
  HeadRows<const uint8_t> mask;
  int64_t queries;
  int64_t keys;

  /// How many keys are left without those at the end that are hidden from every query.
  int64_t visible_keys(float fill) const;

  /// These two write the forms that `kernels::AttentionTile` takes, and return them. They return null instead where no
  /// score would change.
  const float* bias_by_key(int64_t width, float* to) const;
  /// `to` has room for twice the result.
  const uint32_t* mask_by_key(int64_t width, uint32_t* to) const;
};

}  // namespace offramp::cpu
