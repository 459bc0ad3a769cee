#include "cpu/products/winograd_tiles.h"

namespace offramp::cpu {
namespace {

/// Costs are in the time of one vector multiply-add, for one input channel and one vector of outputs. Weights count
/// both for the time that they take to arrive and for the memory that they hold.
double product_cost(double arithmetic, int64_t weight_vectors, int64_t lanes) {
  const double memory = 1.3 * static_cast<double>(weight_vectors * lanes);
  return std::max(arithmetic, memory) + 0.3 * std::min(arithmetic, memory) + 0.25 * memory;
}

}  // namespace

std::optional<WinogradMethod> choose_winograd(const ops::Conv& op, const Signature& signature) {
  const kernels::MatrixKernels& matrix = signature.kernels.matrix;
  const Ints& filters = signature.inputs[1].shape;
  const int64_t taps = element_count(filters, 2, filters.size());
  const int64_t pixels = signature.outputs[0].size() / filters[0];
  const int64_t vectors = ceil_div(filters[0], matrix.lanes);
  // A tile's transforms, shared among its products.
  const double transforms = static_cast<double>(ceil_div(filters[1], matrix.lanes) + vectors) / (filters[1] * vectors);
  // It rounds more than the GEMM, so it has to win clearly.
  const int64_t fold = kernels::choose_fold(signature.kernels.matrix, filters[0], taps, filters[1]);
  const double filled = static_cast<double>(ceil_div(filters[0] * fold, matrix.lanes)) / (fold * vectors);
  double least = 0.8 * product_cost(filled * pixels * taps, taps, matrix.lanes);
  std::optional<WinogradMethod> best;
  const std::vector<Tiling> tilings = tilings_of(op, signature);
  for (size_t i = 0; i < tilings.size(); ++i) {
    const Tiling& tiling = tilings[i];
    const auto products = static_cast<double>(tiling.points() * tiling.tiles());
    const auto consider = [&](bool late, double cost) {
      cost += (tiling.down.points() > 1 ? 12 : 8) * products * transforms;
      if (cost < least) least = cost, best = {i, late};
    };
    consider(false, product_cost(products, tiling.points(), matrix.lanes));
    if (tiling.points() == 36 && matrix.multiply_late) {
      consider(true, product_cost(1.5 * 36 * round_up(tiling.tiles(), kernels::kLateTiles), taps, matrix.lanes));
    }
  }
  return best;
}

}  // namespace offramp::cpu
