#include "cpu/products/conv.h"

namespace offramp::cpu {

Kernel conv_int32(const ops::Conv& op, const Signature& signature) {
  const Ints input = signature.inputs[0].shape;
  const Ints filters = signature.inputs[1].shape;
  const Ints output = signature.outputs[0].shape;
  // Without channels, a window of any size adds nothing.
  const int64_t taps = filters[1] == 0 ? 0 : element_count(filters, 2, filters.size());
  // The input pixel under a tap, or -1 in the padding.
  const auto locate = [=, margins = conv_margins(op, signature)](int64_t pixel, int64_t tap) -> int64_t {
    int64_t place = 0;
    int64_t stride = 1;
    for (size_t i = margins.size(); i-- > 0; pixel /= output[i + 1], tap /= filters[i + 2], stride *= input[i + 1]) {
      const int64_t position = pixel % output[i + 1] * op.window.stride(i) +
                               tap % filters[i + 2] * op.window.dilation(i) - margins[i].before;
      if (position < 0 || position >= input[i + 1]) return -1;
      place += position * stride;
    }
    return place + pixel * stride;
  };
  const auto run = [=, per_group = filters[0] / op.groups, has_bias = signature.has_input(2)](const Call& call) {
    const int64_t pixels = element_count(output, 0, output.size() - 1);
    call.pool.run_ranges(pixels, element_count(filters) + 16 * taps + filters[0], [&](int64_t begin, int64_t end, int) {
      for (int64_t pixel = begin; pixel < end; ++pixel) {
        uint32_t* y = call.output<uint32_t>() + pixel * filters[0];
        for (int64_t m = 0; m < filters[0]; ++m) y[m] = has_bias ? call.input<uint32_t>(2)[m] : 0;
        for (int64_t tap = 0; tap < taps; ++tap) {
          const int64_t place = locate(pixel, tap);
          for (int64_t m = 0; place >= 0 && m < filters[0]; ++m) {
            const uint32_t* x = call.input<uint32_t>(0) + place * input.back() + m / per_group * filters[1];
            const uint32_t* weights = call.input<uint32_t>(1) + m * filters[1] * taps;
            for (int64_t c = 0; c < filters[1]; ++c) y[m] += x[c] * weights[c * taps + tap];
          }
        }
      }
    });
  };
  return {"loops int32 " + channels_last_name(signature.outputs[0].rank()), run};
}

}  // namespace offramp::cpu
