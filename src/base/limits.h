#pragma once

#include <cstddef>
#include <cstdint>

// What any model must stay within, far above what real ones need. Past one, the error is `limit`.
// docs/limits.md states them, with those that belong to one format or op.

namespace offramp {

/// Of any tensor, also one that an importer or a pass makes.
constexpr int64_t kMostRank = 32;

/// Of a model, with its functions and subgraphs inlined.
constexpr int64_t kMostNodes = 1'000'000;

/// Of control flow, functions and subgraphs within one another.
constexpr int kDeepestNesting = 64;

/// The bytes of a constant that a file describes without holding it, as it does a sparse one.
constexpr size_t kLargestImpliedConstant = size_t{2} << 30;

/// Throws `limit` where `rank` is past kMostRank.
void check_rank(size_t rank);

}  // namespace offramp
