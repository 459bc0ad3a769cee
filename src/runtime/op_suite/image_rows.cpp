#include "runtime/op_suite/tables.h"

namespace offramp::op_suite {

std::string_view image_rows() {
  return R"(
conv: conv(<2,5,7,3>, <const 4,3,2,3>, <const 4>)
conv/pointwise: conv(<1,3,4,5>, <const 6,5,1,1>)
conv/pointwise_strides: conv(<1,6,7,5>, <const 6,5,1,1>, <const 6>) strides=[2,2]
conv/even_pads: conv(<1,5,6,3>, <const 4,3,3,3>, <const 4>) pads=[1,1,1,1]
conv/uneven_pads: conv(<1,5,6,3>, <const 4,3,3,4>) pads=[0,1,2,3]
conv/pads_beyond_kernel: conv(<1,3,4,3>, <const 4,3,2,1>, <const 4>) pads=[3,1,2,2]
conv/strides: conv(<1,8,9,3>, <const 4,3,3,2>) strides=[2,3] pads=[1,0,1,1]
conv/same_padding: conv(<1,6,7,3>, <const 4,3,3,4>) strides=[2,2] padding=same_upper
conv/dilations: conv(<1,7,9,3>, <const 4,3,3,2>, <const 4>) dilations=[2,3] pads=[2,1,0,1]
conv/strides_and_dilations: conv(<1,9,8,3>, <const 4,3,2,3>) strides=[2,1] dilations=[3,2]
conv/patches: conv(<1,17,24,3>, <const 4,3,8,8 -1..1>, <const 4>) strides=[8,8]
conv/groups: conv(<1,4,5,6>, <const 4,3,2,3>, <const 4>) groups=2 pads=[1,1,0,1]
conv/dilated_groups: conv(<1,5,6,6>, <const 9,2,2,2>) groups=3 dilations=[2,2]
conv/depthwise: conv(<2,5,6,4>, <const 4,1,3,2>, <const 4>) groups=4 pads=[1,0,1,1]
conv/depthwise_strides: conv(<1,7,8,4>, <const 4,1,3,3>) groups=4 strides=[2,2] pads=[0,0,1,1]
conv/depthwise_dilations: conv(<1,7,6,4>, <const 4,1,3,2>) groups=4 dilations=[2,3]
conv/depth_multiplier: conv(<1,4,5,3>, <const 6,1,2,3>, <const 6>) groups=3
conv/one_channel: conv(<1,4,5,1>, <const 3,1,2,3>, <const 3>)
conv/run_time_weights: conv(<1,4,5,3>, <4,3,2,3>, <4>)
conv/run_time_depthwise: conv(<1,4,5,3>, <3,1,2,3>, <const 3>) groups=3
conv/1d: conv(<2,9,3>, <const 4,3,3>, <const 4>) strides=[2] pads=[2,1]
conv/1d_dilated_depthwise: conv(<1,9,4>, <const 4,1,3>) groups=4 dilations=[2] pads=[4,0]
conv/3d: conv(<2,4,3,5,2>, <const 3,2,2,2,3>, <const 3>) strides=[2,1,1] pads=[1,0,1,0,1,0]
conv/relu: y = conv(<1,4,5,3>, <const 4,3,2,3>, <const 4>); relu(y)
conv/clamp: y = conv(<1,4,5,3>, <const 4,3,1,1 -1..1>, <const 4>); clamp(y) alpha=0 beta=6
conv/read_before_relu: y = conv(<1,4,5,3>, <const 4,3,2,3>); z = relu(y); output y; output z
conv/residual: x = relu(<1,4,5,3>); y = conv(x, <const 3,3,3,3 -1..1>) pads=[1,1,1,1]; z = add(x, y); concat(z, x)
 axis=3

conv_transpose: conv_transpose(<2,3,4,3>, <const 3,5,2,3>, <const 5>)
conv_transpose/strides: conv_transpose(<1,3,4,3>, <const 3,2,3,2>, <const 2>) strides=[2,3]
conv_transpose/as_many_outputs: conv_transpose(<1,3,4,3>, <const 3,3,4,4>) strides=[2,2] pads=[1,1,1,1]
conv_transpose/uneven_pads: conv_transpose(<1,3,4,3>, <const 3,2,3,4>) strides=[2,2] pads=[0,1,2,0]
conv_transpose/output_padding: conv_transpose(<1,3,4,3>, <const 3,2,3,3>, <const 2>) strides=[2,2] pads=[1,0,1,0]
 output_padding=[1,1]
conv_transpose/dilations: conv_transpose(<1,3,4,3>, <const 3,2,2,3>) strides=[2,1] dilations=[3,2]
conv_transpose/groups: conv_transpose(<1,3,4,4>, <const 4,3,2,3>, <const 6>) groups=2 strides=[2,2]
conv_transpose/depthwise: conv_transpose(<1,3,4,3>, <const 3,1,4,4>) groups=3 strides=[2,2] pads=[1,1,1,1]
conv_transpose/run_time_weights: conv_transpose(<1,3,4,3>, <3,2,2,2>, <2>) strides=[2,2]
conv_transpose/1d: conv_transpose(<2,5,3>, <const 3,2,8>, <const 2>) strides=[4] pads=[2,2]

max_pool: max_pool(<2,6,7,3>) kernel=[2,3] strides=[2,1]
max_pool/pads: max_pool(<1,6,7,3 -6..-1>) kernel=[3,3] strides=[2,2] pads=[1,0,1,2]
max_pool/ceil_mode: max_pool(<1,6,7,3 -6..-1>) kernel=[3,2] strides=[2,2] ceil_mode=true
max_pool/dilations: max_pool(<1,6,7,3>) kernel=[2,3] dilations=[3,2] pads=[1,1,0,0]
max_pool/whole_image: max_pool(<2,3,4,5>) kernel=[3,4]
max_pool/1d: max_pool(<2,9,3>) kernel=[3] strides=[2] pads=[1,0]
max_pool/3d: max_pool(<1,4,5,4,2>) kernel=[2,3,2] strides=[2,1,2]
max_pool/skips_pixels: max_pool(<2,5,10,3>) kernel=[4,1] strides=[2,2]
average_pool: average_pool(<2,6,7,3>) kernel=[2,3] strides=[2,1]
average_pool/pads: average_pool(<1,5,6,3 0..4>) kernel=[3,3] pads=[1,0,1,2]
average_pool/count_padding: average_pool(<1,5,6,3 0..4>) kernel=[3,3] pads=[1,0,1,2] count_padding=true
average_pool/ceil_mode: average_pool(<1,6,7,3 0..4>) kernel=[3,2] strides=[2,2] ceil_mode=true
average_pool/ceil_mode_count_padding: average_pool(<1,6,8,3 0..4>) kernel=[3,3] strides=[2,2] pads=[1,1,1,1]
 ceil_mode=true count_padding=true
average_pool/dilations: average_pool(<1,6,7,3>) kernel=[2,3] dilations=[3,2]
average_pool/whole_image: average_pool(<2,3,4,5>) kernel=[3,4]
average_pool/1d: average_pool(<2,9,3 0..4>) kernel=[3] strides=[2] pads=[1,1]

resize/nearest_whole_factors: resize(<2,3,4,3>, [2,6,12,3]) coordinates=asymmetric rounding=floor
resize/nearest_floor: resize(<1,3,7,2>, [1,7,5,2]) coordinates=asymmetric rounding=floor
resize/nearest_ceil: resize(<1,3,7,2>, [1,7,5,2]) coordinates=asymmetric rounding=ceil
resize/nearest_half_down: resize(<1,4,3,2>, [1,2,7,2]) rounding=half_down
resize/nearest_half_up: resize(<1,4,3,2>, [1,2,7,2]) rounding=half_up
resize/nearest_corners_half_down: resize(<1,3,4,2>, [1,5,6,2]) coordinates=align_corners rounding=half_down
resize/nearest_corners_half_up: resize(<1,3,4,2>, [1,5,6,2]) coordinates=align_corners rounding=half_up
resize/nearest_shifted: resize(<1,3,7,2>, [1,7,5,2]) coordinates=shifted rounding=floor
resize/linear: resize(<2,3,4,3>, [2,6,7,3]) mode=linear
resize/linear_down: resize(<1,7,8,2>, [1,3,5,2]) mode=linear
resize/linear_corners: resize(<1,3,7,2>, [1,7,5,2]) mode=linear coordinates=align_corners
resize/linear_asymmetric: resize(<1,3,7,2>, [1,7,5,2]) mode=linear coordinates=asymmetric
resize/linear_shifted: resize(<1,3,4,2>, [1,6,7,2]) mode=linear coordinates=shifted
resize/linear_one_row: resize(<1,4,3,2>, [1,1,5,2]) mode=linear coordinates=pytorch_half_pixel
resize/linear_antialias: resize(<1,7,8,2>, [1,3,4,2]) mode=linear antialias=true
resize/linear_scales: resize(<1,3,5,2>, [1,4,7,2], <const 4 values=1,1.5,1.5,1>) mode=linear
resize/linear_1d: resize(<2,4,3>, [2,9,3]) mode=linear
resize/cubic: resize(<1,4,5,2>, [1,7,8,2]) mode=cubic
resize/cubic_a: resize(<1,4,5,2>, [1,7,8,2]) mode=cubic cubic_a=-0.5 exclude_outside=true

grid_sample: grid_sample(<2,4,5,3>, <2,3,6,2 -1.25..1.25>)
grid_sample/centres_border: grid_sample(<1,4,5,3>, <1,3,6,2 -1.5..1.5>) coordinates=centres outside=border
grid_sample/nearest_reflection: grid_sample(<1,4,8,3>, <1,3,6,2 -1.53125..1.5 step=0.0625>) mode=nearest
 outside=reflection
grid_sample/cubic_pixels: grid_sample(<1,4,5,3>, <1,3,6,2 -1..5>) mode=cubic coordinates=pixels
roi_align_average: roi_align_average(<2,6,7,3>, <2,4 values=1,2,9,8,3,1,12,7>, <int64 2 values=1,0>) height=2 width=3
 scale=0.5 samples=1 half_pixel=true
roi_align_average/adaptive: roi_align_average(<1,6,7,3>, <2,4 values=0.5,1,5,4.5,1,0,6,5>, <int64 2 values=0>) height=3
 width=2
roi_align_max: roi_align_max(<2,6,7,3>, <2,4 values=0.5,1,5,4.5,1,0,6,5>, <int64 2 values=1,0>) height=2 width=3
 samples=2
roi_max_pool: roi_max_pool(<2,6,7,3>, <2,4 values=0,2,10,8,2,0,12,6>, <int64 2 values=1,0>) height=2 width=3 scale=0.5
)";
}

}  // namespace offramp::op_suite
