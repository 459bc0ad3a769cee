// Lays weights out for product.cl: [plane][panel][tap][depth][16 columns], with zeros after the last column.

// `sizes` has the columns, the depth and the taps. `strides` has the source's for those, and then for the planes.
kernel void pack(int items, int4 sizes, int4 strides, global real* packed, global const real* source) {
  const int item = get_global_id(0);
  if (item >= items) return;
  const int panels = (sizes.x + 15) / 16;
  const int depth = item / 4 % sizes.y;
  const int tap = item / 4 / sizes.y % sizes.z;
  const int panel = item / 4 / sizes.y / sizes.z;
  const int column = panel % panels * 16 + item % 4 * 4;
  const int count = sizes.x - column;
  float4 v = 0.0f;
  if (count > 0) {
    const int offset = column * strides.x + depth * strides.y + tap * strides.z + panel / panels * strides.w;
    v = (int4)(0, 1, 2, 3) < count ? read_real(source + offset, strides.x, count) : v;
  }
  store_reals(4, v, packed + 4 * item);
}
