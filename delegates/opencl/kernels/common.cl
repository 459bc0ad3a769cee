// Comes before each of the other files. HALF says whether floats are stored in 16 bits. Arithmetic is always in 32, so
// no extension is needed.

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

#if HALF
typedef half real;
#define load_real(p) vload_half(0, p)
#define load_reals(n, p) JOIN(vload_half, n)(0, p)
#define store_real(v, p) vstore_half(v, 0, p)
#define store_reals(n, v, p) JOIN(vstore_half, n)(v, 0, p)
#else
typedef float real;
#define load_real(p) (*(p))
#define load_reals(n, p) JOIN(vload, n)(0, p)
#define store_real(v, p) (*(p) = (v))
#define store_reals(n, v, p) JOIN(vstore, n)(v, 0, p)
#endif

// 0 to 3, but all below `count`. Oclgrind gets built-in functions wrong where they mix a vector with a scalar.
int4 first_four(int count) { return min((int4)(0, 1, 2, 3), (int4)(count - 1)); }

// Four elements that lie `step` apart, of which `count` or more exist. The last of those stands in for the others.
float4 read_real(global const real* p, int step, int count) {
  if (step == 1 && count >= 4) return load_reals(4, p);
  if (step == 0) return (float4)(load_real(p));
  const int4 at = first_four(count) * step;
  return (float4)(load_real(p), load_real(p + at.y), load_real(p + at.z), load_real(p + at.w));
}

void write_real(global real* p, int step, int count, float4 v) {
  if (step == 1 && count >= 4) {
    store_reals(4, v, p);
    return;
  }
  store_real(v.x, p);
  if (count > 1) store_real(v.y, p + step);
  if (count > 2) store_real(v.z, p + 2 * step);
  if (count > 3) store_real(v.w, p + 3 * step);
}

// Functions of a vector `a` of any width, with the scalars `alpha` and `beta`. They keep a NaN, as `clamp` need not.
#define bounded(a, low, high) ((a) > (high) ? (high) : (a) < (low) ? (low) : (a))
#define op_none(a) (a)
#define op_clamp(a) bounded(bounded(a, alpha, INFINITY), -INFINITY, beta)
#define op_leaky_relu(a) ((a) < 0.0f ? (a)*alpha : (a))
#define op_elu(a) ((a) < 0.0f ? expm1(a) * alpha : (a))
#define op_sigmoid(a) (1.0f / (1.0f + exp(-(a))))
#define op_silu(a) ((a)*op_sigmoid(a))
// Some drivers compute it from exponentials, which overflow.
#define op_tanh(a) tanh(bounded(a, -20.0f, 20.0f))
#define op_gelu(a) (0.5f * (a) * (1.0f + erf((a)*M_SQRT1_2_F)))
#define op_gelu_tanh(a) ((a)*op_sigmoid((a) * (1.5957691f + 0.07135481f * (a) * (a))))
#define op_hard_sigmoid(a) bounded((a)*alpha + beta, 0.0f, 1.0f)
#define op_hard_swish(a) ((a)*op_hard_sigmoid(a))
