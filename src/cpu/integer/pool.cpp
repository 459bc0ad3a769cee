#include <algorithm>
#include <array>

#include "base/elements.h"
#include "base/error.h"
#include "cpu/integer/bands.h"
#include "cpu/integer/group.h"
#include "cpu/traits.h"

namespace offramp::cpu {
namespace {

/// What an average counts of each window along one axis.
MeteredVector<float> counts_along(const Bands::Axis& axis, bool count_padding) {
  MeteredVector<float> counts(axis.output);
  for (int64_t i = 0; i < axis.output; ++i) {
    const int64_t start = i * axis.stride - axis.margins.before;
    const auto taps_before = [&](int64_t limit) {
      return std::clamp<int64_t>(ceil_div(limit - start, axis.dilation), 0, axis.kernel);
    };
    counts[i] = static_cast<float>(count_padding ? taps_before(axis.input + axis.margins.after)
                                                 : taps_before(axis.input) - taps_before(0));
  }
  return counts;
}

Kernel average_kernel(const Bands::Shape& shape, bool count_padding, const IntegerGroup& group,
                      const Signature& signature) {
  if (shape.down.kernel * shape.across.kernel > kMostAveraged) {
    fail(ErrorCode::limit, "it averages {} bytes; the most is {}", shape.down.kernel * shape.across.kernel,
         kMostAveraged);
  }
  const Encoding& input = group.inputs[0];
  Kernel kernel{typed_name("average", signature)};
  kernel.run = [bands = Bands(shape, input.flip(), static_cast<uint8_t>(input.unsigned_zero()), signature, kernel),
                zero = input.unsigned_zero(), scale = input.scale / group.output.scale,
                rows = counts_along(shape.down, count_padding), pixels = counts_along(shape.across, count_padding),
                rounding = group.rounding(), compute = signature.kernels.integer.average_pool](const Call& call) {
    bands.run(call, 1, [&](kernels::ByteWindows windows, int64_t first_row, int64_t first_pixel) {
      windows.rounding = rounding;
      compute(windows, {zero, scale, &rows[first_row], &pixels[first_pixel]});
    });
  };
  return kernel;
}

/// The greatest byte stands for the greatest number, so it is requantised afterwards, if it need be.
Kernel max_kernel(const Bands::Shape& shape, const IntegerGroup& group, const Signature& signature) {
  const kernels::IntegerKernels& kernels = signature.kernels.integer;
  const Encoding& input = group.inputs[0];
  const kernels::Rounding rounding = group.rounding();
  std::array<uint8_t, 256> table;
  std::array<float, 256> reals;
  for (int i = 0; i < 256; ++i) table[i] = static_cast<uint8_t>(i);
  kernels.dequantise(table.data(), {input.scale, input.unsigned_zero(), 0}, reals.data(), 256);
  kernels.quantise(reals.data(), group.output.scale, rounding, table.data(), 256);
  bool same = true;
  for (int i = 0; i < 256; ++i) same &= table[i] == (i ^ rounding.flip);

  Kernel kernel{typed_name("max", signature)};
  kernel.run = [bands = Bands(shape, input.flip(), 0, signature, kernel), table, same, flip = rounding.flip,
                &kernels](const Call& call) {
    bands.run(call, 1, [&](kernels::ByteWindows windows, int64_t, int64_t) {
      windows.rounding.flip = same ? flip : 0;
      kernels.max_pool(windows);
      if (!same) kernels.look_up(table.data(), windows.y, windows.y, windows.rows * windows.pixels * windows.channels);
    });
  };
  return kernel;
}

}  // namespace

Kernel prepare(const ops::Pool& op, const IntegerGroup& group, const Signature& signature) {
  const Bands::Shape shape = Bands::shape_of(op.window, op.kernel, signature);
  return op.kind == ops::Pool::Kind::max ? max_kernel(shape, group, signature)
                                         : average_kernel(shape, op.count_padding, group, signature);
}

std::optional<std::pair<size_t, size_t>> reduced_range(Ints axes, int64_t rank) {
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  std::ranges::sort(axes);
  const auto apart = [](int64_t a, int64_t b) { return b != a + 1; };
  if (axes.empty() || std::ranges::adjacent_find(axes, apart) != axes.end()) return std::nullopt;
  return std::pair<size_t, size_t>{axes.front(), axes.back() + 1};
}

Kernel prepare(const ops::Reduce&, const IntegerGroup& group, const Signature& signature) {
  const Slot& x = signature.inputs[0];
  const auto [begin, end] = reduced_range(to_ints(signature.inputs[1].value), x.rank()).value();
  const int64_t count = element_count(x.shape, begin, end);
  const Bands::Shape shape{
      element_count(x.shape, 0, begin), {}, {.input = count, .kernel = count}, element_count(x.shape, end, x.rank())};
  return average_kernel(shape, false, group, signature);
}

}  // namespace offramp::cpu
