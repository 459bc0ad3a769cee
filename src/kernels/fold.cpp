#include "kernels/matrix.h"

namespace offramp::kernels {

int64_t choose_fold(const MatrixKernels& kernels, int64_t columns, int64_t taps, int64_t depth) {
  const int64_t lanes = kernels.lanes;
  // Adding up the lanes at the end costs a few steps for each halving.
  const auto suits = [&](int64_t fold) { return kernels.folds && depth % fold == 0 && taps * depth >= 8 * fold; };
  if (columns == 1 && suits(lanes)) return lanes;
  if (4 * columns <= lanes && suits(4)) return 4;
  const bool leaves_half_a_vector = 2 * columns <= lanes || (columns > lanes && 2 * columns <= 3 * lanes);
  return leaves_half_a_vector && suits(2) ? 2 : 1;
}

}  // namespace offramp::kernels
