#include <numeric>

#include "cpu/pace.h"
#include "cpu/prepare.h"
#include "cpu/scalar.h"
#include "cpu/scratch.h"
#include "cpu/traits.h"

namespace offramp::cpu {
namespace {

/// An integer that sorts as `value` does, so that one sort serves every type.
template <class T>
int64_t sort_key(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    if (is_nan(value)) return std::numeric_limits<int64_t>::max();
    const auto size = std::bit_cast<int64_t>(std::abs(static_cast<double>(value)));
    return value < 0 ? -size : size;
  }
}

/// Starts `order` with the positions of the `k` least of the rows.
void sort_least(const int64_t* keys, int64_t rows, int64_t width, int64_t k, int64_t* order) {
  // The library's sorts offer no other place to stop, and short lists are spared the counting.
  const bool is_long = rows * (width + 1) > kWorkBetweenStops / 64;
  Pace pace;
  const auto before = [=, &pace](int64_t a, int64_t b) {
    if (is_long) pace.add(width + 8);
    for (int64_t i = 0; i < width; ++i) {
      if (keys[a * width + i] != keys[b * width + i]) return keys[a * width + i] < keys[b * width + i];
    }
    return a < b;
  };
  std::iota(order, order + rows, 0);
  // A heap wins while most rows are turned away by one comparison.
  if (k * 32 <= rows) return std::partial_sort(order, order + k, order + rows, before);
  std::nth_element(order, order + k, order + rows, before);
  std::sort(order, order + k, before);
}

}  // namespace

Kernel prepare(const ops::TopK& op, const Signature& signature) {
  const Slot& input = signature.inputs[0];
  const Around sizes = around_axis(input.shape, input.rank() - 2);
  const int64_t k = signature.outputs[0].shape.back();
  const int64_t count = sizes.length * sizes.inner;
  Kernel kernel{.name = typed_name("sort", signature), .takes_unaligned = {1}};
  const WorkerArrays<int64_t> all_keys(kernel, signature, count);
  const WorkerArrays<int64_t> orders(kernel, signature, sizes.length);
  kernel.run = [=, dtype = input.dtype, flip = op.largest ? int64_t{-1} : 0](const Call& call) {
    call.pool.run_ranges(sizes.outer, 8 * std::max(count, sizes.length), [&](int64_t begin, int64_t end, int worker) {
      int64_t* keys = all_keys.of(call, worker);
      for (int64_t list = begin; list < end; ++list) {
        visit_compute_type(dtype, [&]<class T>(T) {
          for (int64_t i = 0; i < count; ++i) keys[i] = sort_key(call.input<T>(0)[list * count + i]) ^ flip;
        });
        sort_least(keys, sizes.length, sizes.inner, k, orders.of(call, worker));
        std::copy_n(orders.of(call, worker), k, call.output<int64_t>() + list * k);
      }
    });
  };
  return kernel;
}

}  // namespace offramp::cpu
