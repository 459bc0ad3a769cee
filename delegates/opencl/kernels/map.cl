// Element-wise ops, and all that only moves data: y = FUNCTION(a, b, c), where each lies at strides of its own.
// Y and A, and B and C if they are defined, are the types. Floats are computed as float4, and all else as int4.

typedef uchar flag;

#define INTEGER_ACCESS(type, stored, as_read)                                          \
  int4 read_##type(global const type* p, int step, int count) {                        \
    const int4 at = first_four(count) * step;                                          \
    const int4 v = step == 1 && count >= 4 ? convert_int4(vload4(0, p))                \
                                           : (int4)(p[0], p[at.y], p[at.z], p[at.w]);  \
    return as_read;                                                                    \
  }                                                                                    \
  void write_##type(global type* p, int step, int count, int4 wide) {                  \
    const stored##4 v = convert_##stored##4(wide);                                     \
    if (step == 1 && count >= 4) {                                                     \
      vstore4(v, 0, p);                                                                \
      return;                                                                          \
    }                                                                                  \
    p[0] = v.x;                                                                        \
    if (count > 1) p[step] = v.y;                                                      \
    if (count > 2) p[2 * step] = v.z;                                                  \
    if (count > 3) p[3 * step] = v.w;                                                  \
  }

// A vector's comparison gives -1 for true, and a boolean is 1. Oclgrind gets wrong what `& 1` compiles to.
#define truth(condition) as_int4(abs(condition))

INTEGER_ACCESS(int, int, v)
INTEGER_ACCESS(ushort, ushort, v)
INTEGER_ACCESS(char, char, v)
INTEGER_ACCESS(uchar, uchar, v)
INTEGER_ACCESS(flag, uchar, truth(v != 0))

#define vector_real float4
#define vector_int int4
#define vector_ushort int4
#define vector_char int4
#define vector_uchar int4
#define vector_flag int4

#define op_abs(a) fabs(a)
#define op_neg(a) (-a)
#define op_sign(a) (isnan(a) ? a : sign(a))
#define op_is_nan(a) truth(isnan(a))
#define op_ceil ceil
#define op_floor floor
#define op_round rint
#define op_reciprocal(a) (1.0f / a)
#define op_sqrt sqrt
#define op_exp exp
#define op_log log
#define op_erf erf
#define op_sin sin
#define op_cos cos
#define op_tan tan
#define op_asin asin
#define op_acos acos
#define op_atan atan
#define op_sinh sinh
#define op_cosh cosh
#define op_asinh asinh
#define op_acosh acosh
#define op_atanh atanh
#define op_softplus(a) (fmax(a, (float4)(0.0f)) + log1p(exp(-fabs(a))))

#define op_add(a, b) (a + b)
#define op_sub(a, b) (a - b)
#define op_mul(a, b) (a * b)
#define op_div(a, b) (a / b)
#define op_pow pow
#define op_min(a, b) (a < b || a != a ? a : b)
#define op_max(a, b) (a > b || a != a ? a : b)
#define op_fmod fmod
#define op_mod(a, b) (fmod(a, b) != 0.0f && (fmod(a, b) < 0.0f) != (b < 0.0f) ? fmod(a, b) + b : fmod(a, b))
#define op_prelu(a, b) (a < 0.0f ? a * b : a)
#define op_equal(a, b) truth(a == b)
#define op_less(a, b) truth(a < b)
#define op_less_equal(a, b) truth(a <= b)
#define op_select(a, b, c) (a != 0 ? b : c)

// Only unsigned integers are sure to wrap.
#define op_add_int(a, b) as_int4(as_uint4(a) + as_uint4(b))
#define op_sub_int(a, b) as_int4(as_uint4(a) - as_uint4(b))
#define op_mul_int(a, b) as_int4(as_uint4(a) * as_uint4(b))
#define op_neg_int(a) as_int4(-as_uint4(a))
#define op_abs_int(a) as_int4(abs(a))
#define op_bit_and(a, b) (a & b)
#define op_bit_or(a, b) (a | b)
#define op_bit_xor(a, b) (a ^ b)
#define op_not(a) (a ^ 1)

#define op_to_real convert_float4
#define op_to_int(a) (isnan(a) ? 0 : convert_int4_sat(a))
#define op_to_flag(a) truth(a != 0)
// `alpha` is the scale, and `beta` the zero point. `fmax` makes a NaN the least value.
#define op_quantize(a) convert_int4(fmin(fmax(rint(a / alpha) + beta, bounds.xxxx), bounds.yyyy))
#define op_dequantize(a) ((convert_float4(a) - beta) * alpha)

// Strides are for the six axes of `sizes`, from the innermost on. The last number is an offset.
int offset_of(int8 at, int8 strides) {
  const int8 parts = at * strides;
  return parts.s0 + parts.s1 + parts.s2 + parts.s3 + parts.s4 + parts.s5 + strides.s7;
}

#define TAKE_AXIS(axis)         \
  if (sizes.axis > 1) {         \
    at.axis = rest % sizes.axis; \
    rest /= sizes.axis;         \
  }

#define OPERAND(type, name) \
  const JOIN(vector_, type) name = JOIN(read_, type)(name##s + offset_of(at, name##_strides), name##_strides.s0, count);

kernel void map(int items, int8 sizes, float alpha, float beta, float2 bounds, global Y* y, int8 y_strides,
                global const A* as, int8 a_strides
#ifdef B
                , global const B* bs, int8 b_strides
#endif
#ifdef C
                , global const C* cs, int8 c_strides
#endif
) {
  const int item = get_global_id(0);
  if (item >= items) return;
  const int quads = (sizes.s0 + 3) / 4;
  int rest = item / quads;
  int8 at = 0;
  at.s0 = (item - rest * quads) * 4;
  TAKE_AXIS(s1) TAKE_AXIS(s2) TAKE_AXIS(s3) TAKE_AXIS(s4)
  at.s5 = rest;
  const int count = sizes.s0 - at.s0;

  OPERAND(A, a)
#if defined(C)
  OPERAND(B, b) OPERAND(C, c)
  const JOIN(vector_, Y) result = FUNCTION(a, b, c);
#elif defined(B)
  OPERAND(B, b)
  const JOIN(vector_, Y) result = FUNCTION(a, b);
#else
  const JOIN(vector_, Y) result = FUNCTION(a);
#endif
  JOIN(write_, Y)(y + offset_of(at, y_strides), y_strides.s0, count, result);
}
