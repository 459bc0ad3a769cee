#include "runtime/op_suite/tables.h"

namespace offramp::op_suite {

std::string_view product_rows() {
  return R"(
matmul: matmul(<3,5>, <const 5,4>)
matmul/bias: matmul(<2,3,5>, <const 5,4>, <const 4>)
matmul/transpose_b: matmul(<3,5>, <const 4,5>, <const 4>) transpose_b=true
matmul/square_transpose_b: matmul(<2,3,4>, <2,4,4>) transpose_b=true
matmul/one_row: matmul(<1,5>, <const 5,4>, <const 4>)
matmul/run_time_weights: matmul(<3,5>, <5,4>, <4>)
matmul/constant_first: matmul(<const 3,5>, <2,5,4>)
matmul/batches: matmul(<2,3,4,5>, <2,3,5,6>)
matmul/constant_batches: matmul(<2,3,5>, <const 2,5,4>, <const 4>)
matmul/both_broadcast: matmul(<2,1,4,5>, <3,6,5>) transpose_b=true
matmul/rank_5: matmul(<2,3,2,3,4>, <2,3,1,4,5>)
matmul/int32: matmul(<int32 3,5>, <const int32 5,4>)

attention: attention(<2,3,2,4 -2..2>, <2,5,2,4 -2..2>, <2,5,2,6>) scale=0.5
attention/bias: attention(<2,3,2,4 -2..2>, <2,5,2,4 -2..2>, <2,5,2,6>, <1,2,3,5>) scale=0.25
attention/shared_keys: attention(<2,3,2,4 -1..1>, <2,5,1,4 -1..1>, <1,5,1,6>) scale=1.5
attention/huge_bias: attention(<2,3,2,4 -1..1>, <2,5,2,4>, <2,5,2,4>, <const 2,1,1,5 values=0,0,-3.4e38>) scale=0.5
attention/mask: attention(<2,3,2,4 -1..1>, <2,5,2,4>, <2,5,2,4>, _, <bool 2,1,1,5 values=1,1,0>) scale=0.5 fill=-inf
attention/constant_mask: attention(<1,3,2,4 -1..1>, <1,3,2,4>, <1,3,2,4>, <1,1,3,3>, <const bool 1,1,3,3
 values=1,0,0,1,1,0,1,1,1>) scale=0.5 fill=-1e9
attention/small_fill: attention(<1,3,2,4 -1..1>, <1,5,2,4>, <1,5,2,4>, _, <bool 1,2,3,5>) scale=0.5 fill=1.5
attention/masked_row: attention(<1,3,2,4 -1..1>, <1,2,2,4>, <1,2,2,4>, _, <bool 1,1,3,2 values=1,0,0,0,1,1>) scale=0.5
 fill=-inf nan_to_zero=true
attention/row_of_infinite_bias: attention(<1,3,2,4 -1..1>, <1,2,2,4>, <1,2,2,4>, <const 1,1,3,2
 values=0,-inf,-inf,-inf,1,0>) scale=0.5 nan_to_zero=true

rnn: y, h = rnn(<3,2,4 -1..1>, <const 4,4 -1..1>, <2,4 -1..1>); output y; output h
rnn/lengths: y, h = rnn(<3,2,4>, <const 4,4 -1..1>, _, _, <int64 2 values=2,3>) reverse=true candidate=leaky_relu
 candidate_alpha=0.25 clip=2; output y; output h
gru: y, h = gru(<3,2,12 -2..2>, <const 12,4 -1..1>, <2,4 -1..1>); output y; output h
gru/reset_after: y, h = gru(<3,2,12 -2..2>, <const 12,4 -1..1>, _, _, _, <const 4 -1..1>) reverse=true; output y
lstm: y, h, c = lstm(<3,2,16 -2..2>, <const 16,4 -1..1>, <2,4 -1..1>, <2,4 -1..1>); output y; output h; output c
lstm/peepholes: y, h, c = lstm(<3,2,16 -2..2>, <const 16,4 -1..1>, _, <2,4>, _, <const 12 -1..1>) cell_clip=1; output y
lstm/other_functions: y, h, c = lstm(<2,2,16 -2..2>, <const 16,4 -1..1>) coupled=true gate=hard_sigmoid gate_alpha=0.25
 gate_beta=0.5 candidate=affine candidate_alpha=0.5 candidate_beta=0.25 output=scaled_tanh output_alpha=2
 output_beta=0.75; output y
)";
}

}  // namespace offramp::op_suite
