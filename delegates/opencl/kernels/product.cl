// Convolutions, plain, grouped, transposed and DEPTHWISE, and so matrix products too. A work-item keeps ROWS pixels by
// COLUMNS channels of the result in registers. It uses no local memory: neighbours along the first dimension read the
// same pixels and neighbouring weights, which the cache serves. Every tile adds in the same order.
//
// The third dimension counts planes, which are groups or matrices, and within them phases. A transposed convolution
// of stride `up` has a phase for each place in an `up` by `up` block of the result, so that all of a tile's pixels skip
// the same taps.

typedef JOIN(float, COLUMNS) wide;

wide read_wide(global const real* p, int count) {
  if (count >= COLUMNS) return load_reals(COLUMNS, p);
  float part[COLUMNS];
  for (int i = 0; i < COLUMNS; ++i) part[i] = load_real(p + min(i, count - 1));
  return JOIN(vload, COLUMNS)(0, part);
}

void write_wide(global real* p, int count, wide v) {
  if (count >= COLUMNS) {
    store_reals(COLUMNS, v, p);
    return;
  }
  float part[COLUMNS];
  JOIN(vstore, COLUMNS)(v, 0, part);
  for (int i = 0; i < count; ++i) store_real(part[i], p + i);
}

#define EACH_ROW _Pragma("unroll") for (int r = 0; r < ROWS; ++r)

// source, result: the height, the width, the channels of a pixel, and those of them in a plane.
// grid: the pixels of a phase, and its height and width.
// taps: the kernel's height and width, and its dilations. steps: the strides, and `up`.
// origin: where the first tap lies for the first pixel. planes: from one to the next in x, weights, y and bias.
// bounds: those before the residual is added, and those after.
kernel void product(int4 source, int4 result, int4 grid, int4 taps, int4 steps, int2 origin, int4 planes, float alpha,
                    float beta, float4 bounds, global real* y, global const real* x, global const real* weights,
                    global const real* zeros, global const real* bias, global const real* residual) {
  const int column = get_global_id(0) * COLUMNS;
  const int first = get_global_id(1) * ROWS;
  if (column >= result.w || first >= grid.x) return;
  const int count = result.w - column;
  const int plane = get_global_id(2) / (steps.z * steps.w);
  const int phase_y = get_global_id(2) / steps.w % steps.z;
  const int phase_x = get_global_id(2) % steps.w;

  // The image, row and column of each pixel. Past the last, it is repeated.
  int3 pixels[ROWS];
  pixels[0] = (int3)(first / grid.z / grid.y, first / grid.z % grid.y, first % grid.z);
  _Pragma("unroll") for (int r = 1; r < ROWS; ++r) {
    int3 next = pixels[r - 1];
    next.z += first + r < grid.x;
    if (next.z == grid.z) next = (int3)(next.x, next.y + 1, 0);
    if (next.y == grid.y) next = (int3)(next.x + 1, 0, 0);
    pixels[r] = next;
  }

  const int depth = DEPTHWISE ? 1 : source.w;
  x += plane * planes.x + (DEPTHWISE ? column : 0);
  weights += plane * planes.y + column / 16 * (taps.x * taps.y * depth * 16) + column % 16;
  wide sums[ROWS];
  EACH_ROW sums[r] = 0.0f;

  for (int tap_y = 0; tap_y < taps.x; ++tap_y) {
    int shift_y = phase_y + origin.x + tap_y * taps.z;
    if (steps.z > 1 && shift_y % steps.z != 0) continue;
    if (steps.z > 1) shift_y /= steps.z;
    for (int tap_x = 0; tap_x < taps.y; ++tap_x) {
      int shift_x = phase_x + origin.y + tap_x * taps.w;
      if (steps.w > 1 && shift_x % steps.w != 0) continue;
      if (steps.w > 1) shift_x /= steps.w;

      // Padding is read from `zeros`, which keeps tests out of the inner loop.
      global const real* rows[ROWS];
      EACH_ROW {
        const int at_y = pixels[r].y * steps.x + shift_y;
        const int at_x = pixels[r].z * steps.y + shift_x;
        const bool is_inside = at_y >= 0 && at_y < source.x && at_x >= 0 && at_x < source.y;
        rows[r] = is_inside ? x + ((pixels[r].x * source.x + at_y) * source.y + at_x) * source.z : zeros;
      }
      global const real* w = weights + (tap_y * taps.y + tap_x) * depth * 16;
#if DEPTHWISE
      const wide factors = load_reals(COLUMNS, w);
      EACH_ROW sums[r] += read_wide(rows[r], count) * factors;
#else
      int k = 0;
#if IS_CPU
      // A CPU broadcasts from memory for nothing, and has too few registers to hold four rows of weights.
      const int quads_end = 0;
#else
      const int quads_end = depth & ~3;
#endif
      for (; k < quads_end; k += 4, w += 64) {
        const wide w0 = load_reals(COLUMNS, w), w1 = load_reals(COLUMNS, w + 16);
        const wide w2 = load_reals(COLUMNS, w + 32), w3 = load_reals(COLUMNS, w + 48);
        EACH_ROW {
          const float4 a = load_reals(4, rows[r] + k);
          sums[r] += a.x * w0;
          sums[r] += a.y * w1;
          sums[r] += a.z * w2;
          sums[r] += a.w * w3;
        }
      }
      for (; k < depth; ++k, w += 16) {
        const wide factors = load_reals(COLUMNS, w);
        EACH_ROW sums[r] += load_real(rows[r] + k) * factors;
      }
#endif
    }
  }

  const wide offsets = bias ? read_wide(bias + plane * planes.w + column, count) : (wide)(0.0f);
  EACH_ROW {
    const int at_y = pixels[r].y * steps.z + phase_y;
    const int at_x = pixels[r].z * steps.w + phase_x;
    if (first + r >= grid.x || at_y >= result.x || at_x >= result.y) continue;
    const int place = plane * planes.z + ((pixels[r].x * result.x + at_y) * result.y + at_x) * result.z + column;
    wide v = sums[r] + offsets;
    v = ACTIVATION(v);
    v = bounded(v, bounds.x, bounds.y);
    if (residual) v += read_wide(residual + place, count);
    write_wide(y + place, count, bounded(v, bounds.z, bounds.w));
  }
}
