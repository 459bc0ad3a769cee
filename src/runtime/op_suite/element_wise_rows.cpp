#include "runtime/op_suite/tables.h"

namespace offramp::op_suite {

std::string_view element_wise_rows() {
  return R"(
abs: abs(<3,5>)
abs/int32: abs(<int32 3,5>)
neg: neg(<15>)
sign: sign(<3,5 -2..2 step=0.5>)
relu: relu(<2,3,4,5>)
bit_not/bool: bit_not(<bool 3,5>)
bit_not/int32: bit_not(<int32 3,5>)
is_nan: is_nan(<3,5 values=1,nan,-2,0>)
ceil: ceil(<5,7 step=0.25>)
floor: floor(<5,7 step=0.25>)
round: round(<5,7 step=0.25>)
reciprocal: reciprocal(<3,5 0.25..4>)
sqrt: sqrt(<3,5 0..9>)
exp: exp(<3,5 -3..2>)
exp/far_below_zero: exp(<3,5 values=-60000,-3000,-200,-90,-30,-1,0>)
softplus/then_conv: y = softplus(<1,11,5,25 -4..4>); conv(y, <const 27,25,1,1>)
atan/large: atan(<3,5 values=-60000,-300,0.5,2000,40000>)
log: log(<3,5 0.125..9>)
erf: erf(<5,7 -3..3>)
sin: sin(<3,5>)
cos: cos(<3,5>)
tan: tan(<3,5 -1.25..1.25>)
asin: asin(<3,5 -1..1>)
acos: acos(<3,5 -1..1>)
atan: atan(<3,5>)
sinh: sinh(<3,5 -2..2>)
cosh: cosh(<3,5 -2..2>)
tanh: tanh(<3,5>)
asinh: asinh(<3,5>)
acosh: acosh(<3,5 1..6>)
atanh: atanh(<3,5 -0.875..0.875>)
sigmoid: sigmoid(<3,5>)
sigmoid/rank_5: sigmoid(<2,3,2,4,3>)
silu: silu(<2,3,5>)
# These two differ most where they are small.
gelu: gelu(<5,7 -3..1>)
gelu_tanh: gelu_tanh(<5,7 -3..1>)
gelu_tanh/large: gelu_tanh(<3,5 -800..800 step=1>)
softplus: softplus(<3,5>)
softplus/large: softplus(<3,5 -100..100 step=1>)
clamp: clamp(<3,5>) alpha=-1.5 beta=2.25
clamp/0_to_6: clamp(<3,5 -8..8>) alpha=0 beta=6
clamp/-1_to_1: clamp(<3,5 -2..2>) alpha=-1 beta=1
clamp/no_upper_bound: clamp(<3,5>) alpha=0.5 beta=inf
clamp/no_lower_bound: clamp(<3,5>) alpha=-inf beta=1
leaky_relu: leaky_relu(<3,5>) alpha=0.125
leaky_relu/steep: leaky_relu(<1,3,4,5>) alpha=1.5
elu: elu(<3,5>) alpha=1
elu/alpha: elu(<3,5>) alpha=0.5
hard_sigmoid: hard_sigmoid(<5,7>) alpha=0.16666667 beta=0.5
hard_sigmoid/other_line: hard_sigmoid(<5,7>) alpha=0.25 beta=0.375
hard_swish: hard_swish(<5,7>) alpha=0.16666667 beta=0.5
hard_swish/other_line: hard_swish(<5,7>) alpha=0.25 beta=0.375

add: add(<2,3,4,5>, <2,3,4,5>)
add/scalars: add(<scalar 1..2>, <scalar 2..4>)
add/constant_row: add(<2,3,4,5>, <const 5>)
add/both_broadcast: add(<2,1,4,1>, <3,1,5>)
add/rank_5: add(<2,3,2,4,3>, <2,1,1,4,3>)
add/int32: add(<int32 3,5 -100000..100000>, <int32 5>)
add/int64: add(<int64 3,5 -100000..100000>, <const int64 3,1>)
sub: sub(<3,5>, <3,5>)
sub/constant_first: sub(1.5, <2,3,5>)
sub/first_broadcasts: sub(<3,1>, <2,3,5>)
sub/int32: sub(<int32 3,5>, <int32 3,5>)
mul: mul(<7>, <7>)
mul/scalar: mul(<2,3,5>, -0.75)
mul/channels: mul(<2,3,4,5>, <2,1,1,5>)
mul/same_input: x = neg(<3,5>); mul(x, x)
mul/rank_5_alternating: mul(<2,1,2,1,3>, <3,1,4,1>)
mul/int32: mul(<int32 3,5>, <int32 3,5>)
div: div(<3,5>, <3,1 0.5..4>)
div/large: div(<5 values=20000,-30000,8000,1,3>, <5 values=20000,40000,-32000,2,4>)
div/constant_first: div(<const 5>, <3,5 -4..-0.5>)
div/power_of_two: div(<int32 8 values=-9,-8,-7,-1,0,1,7,9>, <const int32 1 values=4>)
mod/power_of_two: mod(<int32 8 values=-9,-8,-7,-1,0,1,7,9>, <const int32 1 values=4>)
div/int32: div(<int32 3,5>, <int32 5 values=3,-7,2,-2,9>)
pow: pow(<3,5 0.5..3>, <3,5 -2..2>)
pow/square: pow(<3,5>, 2.0)
pow/cube: pow(<3,5>, 3.0)
pow/inverse_root: pow(<3,5 0.25..4>, -0.5)
pow/constant_base: pow(2.0, <3,5 -2..2>)
min: min(<2,3,5>, <3,1 -2..2>)
min/int32: min(<int32 3,5>, <int32 5>)
max: max(<const 5 -2..2>, <2,3,5>)
mod: mod(<3,5 step=0.25>, <5 values=1.5,-2,0.75,-1.25,3>)
mod/constant: mod(<3,5 -9..9 step=0.25>, 2.0)
mod/int32: mod(<int32 3,5>, <int32 5 values=3,-7,2,-2,9>)
fmod: fmod(<3,5 step=0.25>, <5 values=1.5,-2,0.75,-1.25,3>)
fmod/int32: fmod(<int32 3,5>, <int32 5 values=3,-7,2,-2,9>)
prelu: prelu(<2,3,4,5>, <const 5 -1..2>)
prelu/other_axis: prelu(<2,3,4,5>, <const 3,1,1 -1..2>)
prelu/run_time_slope: prelu(<3,5>, <3,5 -1..2>)
bit_and/bool: bit_and(<bool 4,5>, <bool 5>)
bit_and/int32: bit_and(<int32 3,5>, <int32 3,5>)
bit_or/bool: bit_or(<bool 4,5>, <bool 4,5>)
bit_or/int32: bit_or(<int32 3,5>, <int32 3,5>)
bit_xor/bool: bit_xor(<bool 4,5>, <bool 4,5>)
bit_xor/int32: bit_xor(<int32 3,5>, <int32 3,5>)
shift_left: shift_left(<int32 3,5 0..100>, <int32 5 0..8>)
shift_right: shift_right(<int32 3,5 -1000..1000>, <int32 5 1..6>)

equal: equal(<4,5 -1..1 step=0.5>, <5 -1..1 step=0.5>)
equal/int64: equal(<int64 4,5 4096..4099>, 4097)
less: less(<4,5 -1..1 step=0.5>, <4,5 -1..1 step=0.5>)
less/constant_first: less(0.5, <4,5 -1..1 step=0.5>)
less/int32: less(<int32 4,1 -2..2>, <int32 5 -2..2>)
less_equal: less_equal(<4,5 -1..1 step=0.5>, <4,5 -1..1 step=0.5>)
less_equal/constant_first: less_equal(0.5, <4,5 -1..1 step=0.5>)
select: select(<bool 3,5>, <3,5>, <3,5>)
select/broadcast: select(<bool 2,1,5>, <3,1>, -1.5)
select/int32: select(<const bool 5>, <int32 3,5>, <int32 3,5>)

cast/float32_to_int32: cast(<5,7 step=0.25>) to=int32
cast/float32_to_bool: cast(<3,5 -1..1 step=0.5>) to=bool
cast/int32_to_float32: cast(<int32 3,5>) to=float32
cast/int32_to_int64: cast(<int32 3,5 -100000..100000>) to=int64
cast/int64_to_float32: cast(<int64 3,5>) to=float32
cast/int64_to_bool: cast(<int64 3,5 values=0,1,-2,256>) to=bool
cast/bool_to_float32: cast(<bool 3,5>) to=float32
cast/bool_to_int32: cast(<bool 3,5>) to=int32
cast/uint8_to_float32: cast(<uint8 3,5>) to=float32
cast/int8_to_int32: cast(<int8 3,5>) to=int32
cast/float16_to_float32: cast(<float16 3,5>) to=float32
quantize/run_time_scale: quantize(<3,5>, <scalar values=0.046875>, <uint8 scalar values=100>) to=uint8
quantize/per_channel: quantize(<3,5>, <const 5 0.03125..0.125>) to=int8
dequantize/run_time_scale: dequantize(<uint8 3,5>, <scalar values=0.046875>, <uint8 scalar values=100>)
dequantize/per_channel: dequantize(<int8 3,5>, <const 3,1 0.03125..0.125>)

graph/output_is_read: a = tanh(<3,5>); b = mul(a, <5>); output a; output b
graph/outputs_out_of_order: a = add(<3,5>, <5>); b = reduce_max(a, [1]); c = less(a, 0.0); output c; output b
graph/diamond: x = relu(<2,3,5>); a = mul(x, 0.5); b = tanh(x); sub(a, b)
)";
}

}  // namespace offramp::op_suite
