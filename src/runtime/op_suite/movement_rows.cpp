#include "runtime/op_suite/tables.h"

namespace offramp::op_suite {

std::string_view movement_rows() {
  return R"(
reshape: reshape(<2,3,4,5>, [6,20])
reshape/to_rank_5: reshape(<6,20>, [2,3,2,2,5])
reshape/no_change: x = transpose(<5,3>) order=[1,0]; y = reshape(x, [3,5]); output x; output y
reshape/int64: reshape(<int64 3,4 -100000..100000>, [12])
reshape/after_pool: y = max_pool(<1,4,6,3>) kernel=[2,2] strides=[2,2]; reshape(y, [1,18])
expand: expand(<3,1>, [2,3,5])
expand/bool: expand(<bool 2,1,1,5>, [2,3,20,5])
transpose/rank_2: transpose(<3,5>) order=[1,0]
transpose/rank_3: transpose(<int32 2,3,5>) order=[1,2,0]
transpose/rank_4: transpose(<2,3,4,5>) order=[0,3,1,2]
transpose/rank_5: transpose(<2,3,2,4,3>) order=[2,0,4,3,1]
transpose/rank_6: transpose(<1,2,3,2,2,3>) order=[0,1,3,2,4,5]
concat/first_axis: concat(<2,5>, <3,5>) axis=0
concat/middle_axis: concat(<2,1,4,5>, <const 2,3,4,5>, <2,2,4,5>) axis=1
concat/last_axis: concat(<2,3,4,1>, <2,3,4,5>) axis=3
concat/same_input: x = transpose(<int32 3,2>) order=[1,0]; concat(x, x) axis=1
concat/rank_5: concat(<2,3,2,1,3>, <2,3,2,2,3>) axis=3
slice: slice(<2,5,6,7>, [1,1,0,2], [2,4,6,6], [1,1,1,1])
slice/steps: slice(<7,8>, [1,0], [7,8], [2,3])
slice/reverse: slice(<3,5>, [0,4], [3,-6], [1,-1])
slice/negative_steps: slice(<int32 7,8>, [5,7], [0,-9], [-2,-3])
slice/rank_5: slice(<2,3,2,5,3>, [0,1,0,0,1], [2,3,2,5,2], [1,1,1,2,1])
pad: pad(<2,3,4,5>, _, [0,1,0,0,0,2,3,0])
pad/then_arithmetic: y = pad(<4,2,70>, _, [0,3,0,3,0,1]); add(y, <7,5,71>)
pad/value: pad(<3,5>, -1.5, [2,0,1,3])
pad/batch_and_channels: pad(<2,3,4,5>, _, [1,0,0,2,0,0,0,1])
pad/run_time_value: pad(<3,5>, <scalar 1..4>, [1,0,0,2])
pad/negative: pad(<4,5>, 2.0, [-1,2,1,-2])
pad/int32: pad(<int32 3,5>, <const int32 scalar values=7>, [1,0,0,2])
pad/reflect: pad(<1,4,5,3>, _, [0,2,1,0,0,1,3,0]) mode=reflect
pad/reflect_twice: pad(<2,3>, _, [0,4,0,3]) mode=reflect
pad/edge: pad(<2,4,5>, _, [0,2,1,0,1,3]) mode=edge
pad/wrap: pad(<4,5>, _, [2,1,1,3]) mode=wrap
gather: gather(<6,5>, <int32 4 0..5>) axis=0
gather/embedding: gather(<const 9,4>, <int64 2,3 0..8>) axis=0
gather/negative_indices: gather(<2,6,3>, <int64 5 -6..5>) axis=1
gather/constant_indices: gather(<2,3,4,5>, [4,-5,1,2]) axis=3
gather/scalar_index: gather(<3,4,5>, 2) axis=1
gather/int32: gather(<int32 3,6>, <int32 2,2 0..5>) axis=1
gather_elements: gather_elements(<3,5>, <int64 3,4 -5..4>) axis=1
gather_elements/first_axis: gather_elements(<4,3,5>, <const int32 2,2,5 0..3>) axis=0
gather_nd: gather_nd(<3,4,5>, <int64 2,3,2 -3..2>)
gather_nd/batch_axes: gather_nd(<2,4,5>, <const int32 2,3,1 0..3>) batch_axes=1
scatter_elements: scatter_elements(<3,5>, <int64 3,2 values=4,0,1,-2,2,0>, <3,2>) axis=1
scatter_elements/add: scatter_elements(<3,5>, <int32 4,5 0..2>, <4,5>) axis=0 combine=add
scatter_nd: scatter_nd(<3,4,5>, <int64 3,2 values=2,1,0,-1,1,0>, <3,5>)
scatter_nd/max: scatter_nd(<4,5>, <const int32 3,1 values=2,0,2>, <3,5>) combine=max
)";
}

}  // namespace offramp::op_suite
