#include "base/limits.h"

#include "base/error.h"

namespace offramp {

void check_rank(size_t rank) {
  if (rank > kMostRank) fail(ErrorCode::limit, "a tensor has {} dimensions; the most is {}", rank, kMostRank);
}

}  // namespace offramp
