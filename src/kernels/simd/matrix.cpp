#include "kernels/simd/matrix.h"

namespace offramp::kernels::OFFRAMP_ISA {

extern const MatrixKernels kMatrixKernels;
constinit const MatrixKernels kMatrixKernels{
    .lanes = kLanes,
    .panel_columns = kPanelVectors * kLanes,
    .tile_rows = kTileRows,
    .multiply = multiply,
    .fold = best_fold,
    .depthwise = depthwise,
    .winograd2 = {winograd_input<2>, winograd_output<2>},
    .winograd4 = {winograd_input<4>, winograd_output<4>},
    .attend = attend,
    .magnitude = magnitude,
};

}  // namespace offramp::kernels::OFFRAMP_ISA
