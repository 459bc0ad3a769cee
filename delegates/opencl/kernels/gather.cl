// y[outer, i, inner] = x[outer, indices[i], inner], for elements of the type T. With `is_each`, there is an index for each
// element of y, and `inner` is taken one at a time.

kernel void gather(int items, int size, int picks, int inner, int is_each, global T* y, global const T* x,
                   global const int* indices) {
  const int item = get_global_id(0);
  if (item >= items) return;
  const int width = is_each ? 1 : 4;
  const int runs = (inner + width - 1) / width;
  const int row = item / runs;
  const int first = (item - row * runs) * width;
  const int outer = row / picks;
  const int index = indices[is_each ? item : row - outer * picks];
  // A driver has no other guard against an index that an op before this one has got wrong.
  global const T* from = x + (outer * size + clamp(index, 0, size - 1)) * inner + first;
  global T* to = y + row * inner + first;
  const int count = min(width, inner - first);
  if (count == 4) {
    vstore4(vload4(0, from), 0, to);
    return;
  }
  for (int i = 0; i < count; ++i) to[i] = from[i];
}
