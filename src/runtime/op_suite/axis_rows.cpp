#include "runtime/op_suite/tables.h"

namespace offramp::op_suite {

std::string_view axis_rows() {
  return R"(
reduce_sum/first_axis: reduce_sum(<3,4,5>, [0])
reduce_sum/last_axis: reduce_sum(<2,3,4,5>, [3])
reduce_sum/separate_axes: reduce_sum(<2,3,4,5>, [1,3])
reduce_sum/rank_5: reduce_sum(<2,3,2,4,3>, [1,2,4])
reduce_sum/int32: reduce_sum(<int32 3,5 -10000..10000>, [1])
reduce_mean/image: reduce_mean(<2,3,4,5>, [1,2])
reduce_mean/last_axis: reduce_mean(<2,3,5>, [2])
reduce_mean/all_axes: reduce_mean(<3,5 0..4>, [0,1])
reduce_mean/large_values: reduce_mean(<3,40 2000..4000 step=4>, [1])
reduce_mean/int32: reduce_mean(<int32 2,3,5>, [1,2])
reduce_product: reduce_product(<2,3,5 -2..2>, [1])
reduce_min: reduce_min(<2,3,5>, [0,2])
reduce_max: reduce_max(<2,3,4,5 -6..-1>, [2])
reduce_max/rank_1: reduce_max(<7>, [0])
reduce_max/int32: reduce_max(<int32 3,5>, [0])
arg_min: arg_min(<3,4,5>) axis=1
arg_min/last: arg_min(<4,7 0..2 step=1>) axis=1 last=true
arg_max/first_axis: arg_max(<4,5>) axis=0
arg_max/last_axis: arg_max(<2,3,4,5>) axis=3
arg_max/ties: arg_max(<4,7 0..2 step=1>) axis=1
arg_max/last: arg_max(<7,4 0..2 step=1>) axis=0 last=true
cum_sum: cum_sum(<2,3,5>, 2)
cum_sum/exclusive: cum_sum(<2,5,3>, 1) exclusive=true
cum_sum/reverse: cum_sum(<5,3>, 0) reverse=true
cum_sum/int32_exclusive_reverse: cum_sum(<int32 3,5>, 1) exclusive=true reverse=true
cum_sum/multiply: cum_sum(<3,5 -2..2>, 1) multiply=true
top_k/largest: top_k(<3,7,1>, [3]) largest=true
top_k/least: top_k(<2,3,7,1>, [2])
top_k/ties: top_k(<3,7,1 0..2 step=1>, [4]) largest=true
top_k/rows: top_k(<6,2 0..2 step=1>, [6])
dft/real: dft(<3,8,1>)
dft/inverse: dft(<2,6,2>) inverse=true

softmax/rank_1: softmax(<7>) axis=0
softmax/rank_2: softmax(<3,7>) axis=1
softmax/last_axis: softmax(<2,3,4,5>) axis=3
softmax/middle_axis: softmax(<2,3,4,5>) axis=1
softmax/first_axis: softmax(<3,4,5>) axis=0
softmax/rank_5: softmax(<2,3,2,4,3>) axis=3
softmax/large_values: softmax(<3,7 200..204 step=0.25>) axis=1
softmax/log: softmax(<2,3,7 -12..12>) axis=2 log=true
softmax/log_middle_axis: softmax(<2,3,5>) axis=1 log=true
softmax/huge_mask: s = add(<2,3,5>, <const 5 values=0,0,-3.4e38,0,-1e9>); softmax(s) axis=2
softmax/huge_factor: m = mul(<2,1,5 values=0,0,1>, -3.4e38); s = add(<2,3,5>, m); softmax(s) axis=2
softmax/infinite_fill: s = select(<bool 3,5 values=1,0,1>, <2,3,5>, <const scalar values=-inf>); softmax(s) axis=2

layer_norm: layer_norm(<2,3,8>, <const 8>, <const 8>) axis=2 epsilon=1e-5
layer_norm/plain: layer_norm(<3,8 0..4>) axis=1 epsilon=0.5
layer_norm/bias_only: layer_norm(<2,3,4,5>, _, <const 5 -1..1>) axis=3 epsilon=1e-5
layer_norm/two_axes: layer_norm(<2,3,4,5>, <const 4,5>, <const 4,5>) axis=2 epsilon=1e-5
layer_norm/run_time_scale: layer_norm(<3,8>, <8>, <8>) axis=1 epsilon=1e-5
layer_norm/large_values: layer_norm(<3,16 -3000..4000 step=4>, <const 16>, <const 16>) axis=1 epsilon=1e-12
layer_norm/rms: layer_norm(<2,3,8 -1..4>, <const 8>) axis=2 epsilon=0.5 rms=true
layer_norm/rms_bias: layer_norm(<2,3,8>, <const 8>, <const 8>) axis=2 epsilon=1e-5 rms=true
layer_norm/rms_batch: layer_norm(<33,3,5>, <const 5>) axis=2 epsilon=1e-5 rms=true
layer_norm/rms_large_values: layer_norm(<3,16 -3000..4000 step=4>, <const 16>) axis=1 epsilon=1e-6 rms=true
group_norm: group_norm(<2,3,4,6>, <const 6>, <const 6>) groups=2 epsilon=1e-5
group_norm/instance: group_norm(<2,3,4,5>, <const 5>, <const 5>) groups=5 epsilon=1e-5
group_norm/plain_instance: group_norm(<1,3,4,5>) groups=5 epsilon=1.5
group_norm/rank_3: group_norm(<2,5,6>, <const 6>) groups=3 epsilon=1e-5
group_norm/large_values: group_norm(<1,3,4,6 -3000..4000 step=4>) groups=2 epsilon=1e-5
)";
}

}  // namespace offramp::op_suite
