// Pooling and resizing. A work-item makes four channels of one pixel.

typedef struct {
  int image, y, x, channel;
} Spot;

// `result` has the height, the width and the channels.
Spot spot_of(int item, int4 result) {
  const int quads = (result.z + 3) / 4;
  const int pixel = item / quads;
  const Spot spot = {pixel / result.y / result.x, pixel / result.y % result.x, pixel % result.y, (item - pixel * quads) * 4};
  return spot;
}

int place_in(int4 sizes, Spot spot, int y, int x) {
  return ((spot.image * sizes.x + y) * sizes.y + x) * sizes.z + spot.channel;
}

#if defined(POOL)

// taps: the kernel's height and width, and its dilations. steps: the strides, and the pads before.
// counted: the least row and column that an average counts, and those after the last.
kernel void pool(int items, int4 source, int4 result, int4 taps, int4 steps, int4 counted, int averages, global real* y,
                 global const real* x) {
  if (get_global_id(0) >= items) return;
  const Spot spot = spot_of(get_global_id(0), result);
  const int count = result.z - spot.channel;
  float4 all = averages ? 0.0f : -INFINITY;
  int divisor = 0;
  for (int tap_y = 0; tap_y < taps.x; ++tap_y) {
    const int at_y = spot.y * steps.x - steps.z + tap_y * taps.z;
    for (int tap_x = 0; tap_x < taps.y; ++tap_x) {
      const int at_x = spot.x * steps.y - steps.w + tap_x * taps.w;
      divisor += at_y >= counted.x && at_x >= counted.y && at_y < counted.z && at_x < counted.w;
      if (at_y < 0 || at_x < 0 || at_y >= source.x || at_x >= source.y) continue;
      const float4 v = read_real(x + place_in(source, spot, at_y, at_x), 1, count);
      all = averages ? all + v : (v > all || isnan(v) ? v : all);
    }
  }
  write_real(y + place_in(result, spot, spot.y, spot.x), 1, count, averages ? all / (float)divisor : all);
}

#else

// A weight of zero must not bring in an infinity.
float4 blend(float4 a, float4 b, float weight) { return weight == 0.0f ? a : a * (1.0f - weight) + b * weight; }

// `samples` has the result's rows and then its columns: each with two of the source's, and the weight of the second.
kernel void resize(int items, int4 source, int4 result, global real* y, global const real* x, global const int4* samples) {
  if (get_global_id(0) >= items) return;
  const Spot spot = spot_of(get_global_id(0), result);
  const int count = result.z - spot.channel;
  const int4 rows = samples[spot.y], columns = samples[result.x + spot.x];
  const float down = as_float(rows.z), across = as_float(columns.z);
  float4 v = read_real(x + place_in(source, spot, rows.x, columns.x), 1, count);
  if (down != 0.0f || across != 0.0f) {
    const float4 right = read_real(x + place_in(source, spot, rows.x, columns.y), 1, count);
    const float4 below = read_real(x + place_in(source, spot, rows.y, columns.x), 1, count);
    const float4 corner = read_real(x + place_in(source, spot, rows.y, columns.y), 1, count);
    v = blend(blend(v, right, across), blend(below, corner, across), down);
  }
  write_real(y + place_in(result, spot, spot.y, spot.x), 1, count, v);
}

#endif
