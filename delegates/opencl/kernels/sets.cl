// Ops on sets of elements: reductions, softmax and normalisations. COMBINE and IDENTITY choose a reduction.
//
// A set has `size` elements, in runs of `run` that lie `pitch` apart. So `pitch / run` sets are interleaved, and then the
// next such block follows. Up to `lanes` work-items share a set, and take four elements at a time.

#define combine_sum(a, b) ((a) + (b))
#define combine_product(a, b) ((a) * (b))
#define combine_min(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
#define combine_max(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))

typedef struct {
  int number, base, size, run, pitch;
  // Its place among those that share the set, where the first of them is in the work-group, and how far apart they are.
  int lane, lanes, leader, apart;
  bool exists;
} Set;

// `layout` has the count of sets, and then `size`, `run` and `pitch`.
Set set_of(int4 layout, int lanes) {
  Set set;
  set.size = layout.y, set.run = layout.z, set.pitch = layout.w;
  // The device may have allowed only a smaller work-group. Both are powers of two.
  set.lanes = lanes = min(lanes, (int)get_local_size(0));
  const int id = get_local_id(0);
  const int slots = get_local_size(0) / lanes;
  // Neighbouring work-items read neighbouring elements, whether those are of one set or of several.
  const bool is_dense = set.run > 1 || set.pitch == 1;
  const int slot = is_dense ? id / lanes : id % slots;
  set.lane = is_dense ? id % lanes : id / slots;
  set.leader = is_dense ? slot * lanes : slot;
  set.apart = is_dense ? 1 : slots;
  const int number = get_group_id(0) * slots + slot;
  // One that has no set still has to reach the barriers.
  set.exists = number < layout.x;
  set.number = min(number, layout.x - 1);
  const int interleaved = set.pitch / set.run;
  set.base = set.number / interleaved * (set.size * interleaved) + set.number % interleaved * set.run;
  return set;
}

#define EACH_QUAD(j) for (int j = 4 * set.lane; j < set.size; j += 4 * set.lanes)

// Of the four elements from the j-th on. Past the last, it is repeated.
int4 places(Set set, int j) {
  const int4 at = j + first_four(set.size - j);
  if (set.run == set.pitch) return set.base + at;
  return set.base + (set.run == 1 ? at * set.pitch : at / set.run * set.pitch + at % set.run);
}

bool are_adjacent(int4 at) { return at.y == at.x + 1 && at.z == at.x + 2 && at.w == at.x + 3; }

float4 read_at(global const real* x, int4 at) {
  if (are_adjacent(at)) return load_reals(4, x + at.x);
  return (float4)(load_real(x + at.x), load_real(x + at.y), load_real(x + at.z), load_real(x + at.w));
}

void write_at(global real* y, int4 at, float4 v) {
  if (are_adjacent(at)) {
    store_reals(4, v, y + at.x);
    return;
  }
  store_real(v.x, y + at.x);
  if (at.y != at.x) store_real(v.y, y + at.y);
  if (at.z != at.y) store_real(v.z, y + at.z);
  if (at.w != at.z) store_real(v.w, y + at.w);
}

#define or_else(v, j, otherwise) (j + (int4)(0, 1, 2, 3) < set.size ? (v) : (float4)(otherwise))

// Gives each lane the combination of all their vectors.
#define SHARE(name, combine)                                                                         \
  float name(Set set, local float* partials, float4 v) {                                             \
    const float2 pair = combine(v.lo, v.hi);                                                         \
    partials[get_local_id(0)] = combine(pair.x, pair.y);                                             \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                    \
    float all = partials[set.leader];                                                                \
    for (int lane = 1; lane < set.lanes; ++lane) {                                                   \
      const float other = partials[set.leader + lane * set.apart];                                   \
      all = combine(all, other);                                                                     \
    }                                                                                                \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                    \
    return all;                                                                                      \
  }

#if defined(COMBINE)

SHARE(share, COMBINE)

kernel void reduce(int4 layout, int lanes, float factor, global real* y, global const real* x) {
  local float partials[64];
  const Set set = set_of(layout, lanes);
  float4 all = IDENTITY;
  EACH_QUAD(j) {
    const float4 v = or_else(read_at(x, places(set, j)), j, IDENTITY);
    all = COMBINE(all, v);
  }
  const float result = share(set, partials, all) * factor;
  if (set.exists && set.lane == 0) store_real(result, y + set.number);
}

#elif defined(SOFTMAX)

SHARE(share_sum, combine_sum)
SHARE(share_max, combine_max)

kernel void softmax(int4 layout, int lanes, int is_log, global real* y, global const real* x) {
  local float partials[64];
  const Set set = set_of(layout, lanes);
  float4 tops = -INFINITY;
  EACH_QUAD(j) tops = fmax(tops, read_at(x, places(set, j)));
  const float top = share_max(set, partials, tops);
  float4 sums = 0.0f;
  EACH_QUAD(j) sums += or_else(exp(read_at(x, places(set, j)) - top), j, 0.0f);
  const float total = share_sum(set, partials, sums);
  const float shift = log(total);
  EACH_QUAD(j) {
    const int4 at = places(set, j);
    const float4 v = read_at(x, at) - top;
    if (set.exists) write_at(y, at, is_log ? v - shift : exp(v) / total);
  }
}

#elif defined(NORMALISE)

SHARE(share_sum, combine_sum)

// `scale` and `bias` have `period` elements, which repeat along x.
kernel void normalise(int4 layout, int lanes, float epsilon, int is_centred, int period, global real* y,
                      global const real* x, global const real* scale, global const real* bias) {
  local float partials[64];
  const Set set = set_of(layout, lanes);
  float4 sums = 0.0f;
  if (is_centred) EACH_QUAD(j) sums += or_else(read_at(x, places(set, j)), j, 0.0f);
  const float mean = share_sum(set, partials, sums) / set.size;
  sums = 0.0f;
  EACH_QUAD(j) {
    const float4 v = or_else(read_at(x, places(set, j)) - mean, j, 0.0f);
    sums += v * v;
  }
  const float factor = 1.0f / sqrt(share_sum(set, partials, sums) / set.size + epsilon);
  EACH_QUAD(j) {
    const int4 at = places(set, j);
    const int4 channels = set.size == period && set.run == period ? at - set.base : at % period;
    float4 v = (read_at(x, at) - mean) * factor;
    if (scale) v *= read_at(scale, channels);
    if (bias) v += read_at(bias, channels);
    if (set.exists) write_at(y, at, v);
  }
}

#else

// One work-item a set. `direction` is 1 for the greatest and -1 for the least. A NaN beats any number.
kernel void find_extreme(int4 layout, int lanes, float direction, int takes_last, global int* y, global const real* x) {
  const Set set = set_of(layout, lanes);
  if (!set.exists) return;
  int place = 0;
  float best = load_real(x + set.base) * direction;
  for (int j = 1; j < set.size; ++j) {
    const float v = load_real(x + set.base + j * set.pitch) * direction;
    const bool ties = v == best || (isnan(v) && isnan(best));
    if (ties ? takes_last : v > best || isnan(v)) place = j, best = v;
  }
  y[set.number] = place;
}

#endif
