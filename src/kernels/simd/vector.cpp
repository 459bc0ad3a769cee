#include "kernels/simd/vector.h"

#include "kernels/simd/activation.h"

namespace offramp::kernels::OFFRAMP_ISA {

extern constinit const VectorKernels kVectorKernels {
  .activate = activate, .map = map, .raise = raise, .combine = combine, .reduce_rows = reduce_rows,
  .reduce_columns = reduce_columns, .dot_rows = dot_rows, .dot_columns = dot_columns, .softmax_rows = softmax_rows,
  .softmax_columns = softmax_columns, .layer_norm = layer_norm, .column_moments = column_moments,
  .standardise = standardise, .pool = pool, .blend = blend, .transpose = transpose,
  .interleave_bytes = interleave_bytes,
#if HWY_TARGET != HWY_SCALAR
  .from_float16 = from_float16, .to_float16 = to_float16,
#endif
};

}  // namespace offramp::kernels::OFFRAMP_ISA
