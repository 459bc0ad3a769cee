// softmax(scale * q k' + bias) v, without ever storing the scores. A work-group of 64 takes 16 queries of one head, and
// 64 columns of the result, through the keys 64 at a time. Each work-item computes 4 by 4 scores, and then 4 by 4
// results, and the softmax is rescaled whenever a larger score turns up. That takes 5 KiB of local memory.

#define EACH(i) _Pragma("unroll") for (int i = 0; i < 4; ++i)

float4 of_queries(const float4 scores[4], int key) {
  return key == 0   ? (float4)(scores[0].x, scores[1].x, scores[2].x, scores[3].x)
         : key == 1 ? (float4)(scores[0].y, scores[1].y, scores[2].y, scores[3].y)
         : key == 2 ? (float4)(scores[0].z, scores[1].z, scores[2].z, scores[3].z)
                    : (float4)(scores[0].w, scores[1].w, scores[2].w, scores[3].w);
}

// sizes: the queries, the keys, and the depths of k and of v.
// Strides are for the batch, the head and the query or key, and in bias and mask then for the key.
kernel __attribute__((reqd_work_group_size(64, 1, 1))) void attention(
    int4 sizes, int heads, float scale, float fill, int nan_to_zero, global real* y, int4 y_strides, global const real* q,
    int4 q_strides, global const real* k, int4 k_strides, global const real* v, int4 v_strides, global const real* bias,
    int4 bias_strides, global const uchar* mask, int4 mask_strides) {
  // Each float4 is for a work-item's four queries.
  local float4 weights[4][64];
  local float4 partials[4][16];
  const int team = get_local_id(0) / 16;
  const int lane = get_local_id(0) % 16;
  const int query = get_group_id(0) * 16 + team * 4;
  const int column = get_global_id(1) * 64 + lane * 4;
  const int batch = get_global_id(2) / heads;
  const int head = get_global_id(2) % heads;
  q += batch * q_strides.x + head * q_strides.y;
  k += batch * k_strides.x + head * k_strides.y;
  v += batch * v_strides.x + head * v_strides.y;

  int queries[4];
  float4 sums[4];
  EACH(i) queries[i] = min(query + i, sizes.x - 1), sums[i] = 0.0f;
  float4 greatest = -INFINITY;
  float4 totals = 0.0f;

  for (int start = 0; start < sizes.y; start += 64) {
    const int key = start + lane * 4;
    int keys[4];
    float4 scores[4];
    EACH(i) keys[i] = min(key + i, sizes.y - 1), scores[i] = 0.0f;
    for (int d = 0; d < sizes.z; d += 4) {
      const int count = sizes.z - d;
      float4 ks[4];
      EACH(j) ks[j] = (int4)(0, 1, 2, 3) < count ? read_real(k + keys[j] * k_strides.z + d, 1, count) : 0.0f;
      EACH(i) {
        const float4 a = read_real(q + queries[i] * q_strides.z + d, 1, count);
        scores[i] += (float4)(dot(a, ks[0]), dot(a, ks[1]), dot(a, ks[2]), dot(a, ks[3]));
      }
    }
    EACH(i) {
      scores[i] *= scale;
      if (bias) {
        const int row = batch * bias_strides.x + head * bias_strides.y + queries[i] * bias_strides.z;
        scores[i] += read_real(bias + row + keys[0] * bias_strides.w, bias_strides.w, sizes.y - keys[0]);
      }
      if (mask) {
        global const uchar* row = mask + batch * mask_strides.x + head * mask_strides.y + queries[i] * mask_strides.z;
        const int step = mask_strides.w;
        const int4 kept = (int4)(row[keys[0] * step], row[keys[1] * step], row[keys[2] * step], row[keys[3] * step]);
        scores[i] = kept != 0 ? scores[i] : fill;
      }
      scores[i] = key + (int4)(0, 1, 2, 3) < sizes.y ? scores[i] : -INFINITY;
    }
    float4 top = greatest;
    EACH(j) top = fmax(top, of_queries(scores, j));
    partials[team][lane] = top;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int other = 0; other < 16; ++other) top = fmax(top, partials[team][other]);
    // Until a row has a key that is not masked, its weights are zero.
    const float4 base = top == -INFINITY ? 0.0f : top;
    const float4 shrink = exp(greatest - base);
    greatest = top;
    totals *= shrink;
    EACH(j) {
      const float4 some = exp(of_queries(scores, j) - base);
      weights[team][lane * 4 + j] = some;
      totals += some;
    }
    sums[0] *= shrink.x, sums[1] *= shrink.y, sums[2] *= shrink.z, sums[3] *= shrink.w;
    barrier(CLK_LOCAL_MEM_FENCE);

    const int end = column < sizes.w ? min(64, sizes.y - start) : 0;
    for (int j = 0; j < end; ++j) {
      const float4 values = read_real(v + (start + j) * v_strides.z + column, 1, sizes.w - column);
      const float4 some = weights[team][j];
      sums[0] += some.x * values, sums[1] += some.y * values, sums[2] += some.z * values, sums[3] += some.w * values;
    }
  }

  partials[team][lane] = totals;
  barrier(CLK_LOCAL_MEM_FENCE);
  totals = 0.0f;
  for (int other = 0; other < 16; ++other) totals += partials[team][other];
  // In 16 bits, Offramp has made every mask -16384, so that a row which is wholly masked gives no NaN.
  if (HALF && nan_to_zero && (bias || mask)) totals = greatest > -14000.0f ? totals : 0.0f;
  const float divisors[4] = {totals.x, totals.y, totals.z, totals.w};
  EACH(i) {
    if (query + i >= sizes.x || column >= sizes.w) continue;
    const float4 divisor = divisors[i];
    const float4 row = select(sums[i] / divisor, (float4)(0.0f), -nan_to_zero & ~(divisor > 0.0f));
    write_real(y + batch * y_strides.x + head * y_strides.y + (query + i) * y_strides.z + column, 1, sizes.w - column, row);
  }
}
