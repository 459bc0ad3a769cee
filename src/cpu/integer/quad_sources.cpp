#include "cpu/integer/quad_sources.h"

#include <algorithm>

namespace offramp::cpu {
namespace {

/// A tap's last quad steps back to end where the tap does, so that no more is read. What it meets again gets zeros.
std::vector<QuadSource> sources_in_place(const Ints& rows, int64_t depth) {
  std::vector<QuadSource> quads;
  for (int64_t tap = 0; tap < rows.size(); tap += depth) {
    for (int64_t k = 0; k < depth; k += 4) {
      const int64_t first = std::max<int64_t>(std::min(k, depth - 4), 0);
      QuadSource& quad = quads.emplace_back(QuadSource{static_cast<int32_t>(tap + first)});
      for (int64_t i = k; i < std::min(k + 4, depth); ++i) quad.set(i - first, rows[tap + i]);
    }
  }
  return quads;
}

std::vector<QuadSource> staged_sources(const Ints& rows, int64_t depth, const kernels::StagedKernels& staged) {
  const int64_t taps = static_cast<int64_t>(rows.size()) / depth;
  const int64_t padded = round_up(depth, staged.tap_step);
  std::vector<QuadSource> quads(round_up(taps * padded, staged.depth_step) / 4);
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t k = 0, at = tap * padded; k < depth; ++k, ++at) quads[at / 4].set(at % 4, rows[tap * depth + k]);
  }
  return quads;
}

}  // namespace

std::vector<QuadSource> quad_sources(const Ints& rows, int64_t depth, const kernels::StagedKernels* staged) {
  return staged ? staged_sources(rows, depth, *staged) : sources_in_place(rows, depth);
}

}  // namespace offramp::cpu
