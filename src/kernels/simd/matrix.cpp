#include "kernels/simd/matrix.h"

namespace offramp::kernels::OFFRAMP_ISA {

extern const MatrixKernels kMatrixKernels;
constinit const MatrixKernels kMatrixKernels{
    .lanes = kLanes,
    .panel_columns = kPanelVectors * kLanes,
    .tile_rows = kTileRows,
    .folds = kLanes > 1,
    .multiply = multiply,
    .depthwise = depthwise,
    .winograd2 = {winograd_input<4>, winograd_output<4>},
    .winograd4 = {winograd_input<6>, winograd_output<6>},
    .winograd_line = {winograd_input<8>, winograd_output<8>},
    .multiply_late = kRegisters == 32 ? multiply_late : nullptr,
    .attend = attend,
    .magnitude = magnitude,
};

}  // namespace offramp::kernels::OFFRAMP_ISA
