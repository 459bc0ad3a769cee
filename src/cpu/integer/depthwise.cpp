#include <cstring>

#include "base/memory.h"
#include "cpu/integer/bands.h"
#include "cpu/integer/group.h"
#include "cpu/products/conv.h"
#include "cpu/products/offsets.h"
#include "cpu/traits.h"

namespace offramp::cpu {
namespace {

/// The weights as `IntegerKernels::depthwise` takes them.
struct DepthwiseWeights {
  /// The channels are repeated for this many `pixels`. `may_slide` if the windows suit `depthwise_3x3`.
  DepthwiseWeights(const IntegerGroup& group, const Tensor& filters, int64_t pixels, bool may_slide,
                   const kernels::IntegerKernels& kernels) {
    const int64_t channels = filters.shape()[0];
    const int64_t taps = filters.size() / channels;
    const Encoding input = group.inputs[0].for_products(kernels);
    const int flip = group.inputs[1].flip();
    const auto weight = [&](int64_t channel, int64_t tap) {
      return (static_cast<const uint8_t*>(filters.data())[channel * taps + tap] ^ flip) - flip -
             group.weight_zeros[channel];
    };
    const bool as_bytes = kernels.tap_group == 4;
    int least = 0;
    int greatest = 0;
    for (int64_t channel = 0; as_bytes && channel < channels; ++channel) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        least = std::min(least, weight(channel, tap));
        greatest = std::max(greatest, weight(channel, tap));
      }
    }
    passes = std::max({passes, ceil_div(greatest, 127), ceil_div(-least, 128)});
    slides = may_slide && passes == 1;
    const int64_t taps_in_group = slides ? 3 : kernels.tap_group;

    const int64_t block = 4 * kernels.lanes;
    const int64_t weight_bytes = as_bytes ? 1 : 2;
    const int64_t group_bytes = block * kernels.tap_group * weight_bytes;
    const int64_t block_bytes = 3 * block * 4 + ceil_div(passes * taps, taps_in_group) * group_bytes;
    const int64_t bytes = ceil_div(pixels * channels, block) * block_bytes;
    packed = allocate(bytes);
    std::memset(packed.get(), 0, bytes);
    Ints tap_starts(passes * taps);
    for (int64_t i = 0; i < passes * taps; ++i) {
      tap_starts[i] = 3 * block * 4 + i / taps_in_group * group_bytes + i % taps_in_group * weight_bytes;
    }
    for (int64_t i = 0; i < pixels * channels; ++i) {
      const int64_t channel = i % channels;
      const int64_t place = i % 16 / 4 * kernels.lanes + i % block / 16 * 4 + i % 4;
      std::byte* const start = packed.get() + i / block * block_bytes;
      const auto put = [&](int64_t offset, auto value) { std::memcpy(start + offset, &value, sizeof value); };
      int32_t sum = 0;
      for (int64_t tap = 0; tap < taps; ++tap) {
        int rest = weight(channel, tap);
        sum += rest;
        for (int64_t index = tap; index < passes * taps; index += taps) {
          const int part = as_bytes ? std::clamp(rest, -128, 127) : rest;
          const int64_t offset = tap_starts[index] + place * kernels.tap_group * weight_bytes;
          as_bytes ? put(offset, static_cast<int8_t>(part)) : put(offset, static_cast<int16_t>(part));
          rest -= part;
        }
      }
      const double factor = static_cast<double>(group.weight_scales[channel]) / group.output.scale;
      put(place * 4, -input.zero * sum);
      put((block + place) * 4, static_cast<float>(factor * input.scale));
      put((2 * block + place) * 4, group.biases[channel] / group.output.scale);
    }
  }

  /// A weight less its zero point may take up to three int8s. The taps are then gone through as often.
  int64_t passes = 1;
  bool slides = false;
  std::shared_ptr<std::byte> packed;
};

/// How many neighbouring pixels to take as one, so that their channels fill whole vectors.
int64_t pixels_to_join(const Bands::Shape& shape, int64_t block) {
  int64_t pixels = 1;
  while (shape.across.stride == 1 && pixels * shape.channels % block != 0 && shape.across.output % (2 * pixels) == 0) {
    pixels *= 2;
  }
  return pixels;
}

}  // namespace

Kernel prepare_depthwise(const ops::Conv& op, const IntegerGroup& group, const Signature& signature) {
  const kernels::IntegerKernels& kernels = signature.kernels.integer;
  const Slot& filters = signature.inputs[1];
  const Bands::Shape shape = Bands::shape_of(op.window, {filters.shape.begin() + 2, filters.shape.end()}, signature);
  const int64_t joined = pixels_to_join(shape, 4 * kernels.lanes);
  const bool may_slide = kernels.depthwise_3x3 && shape.down.kernel == 3 && shape.across.kernel == 3 &&
                         (shape.down.stride == shape.down.dilation || shape.down.stride == 2 * shape.down.dilation);
  const auto weights = signature.memo.get<DepthwiseWeights>("taps of " + std::to_string(joined), [&] {
    return std::make_shared<DepthwiseWeights>(group, filters.value, joined, may_slide, kernels);
  });

  Kernel kernel{typed_name("depthwise", signature) + " " + channels_last_name(signature.outputs[0].rank())};
  const Encoding input = group.inputs[0].for_products(kernels);
  const Bands bands(shape, input.flip() ^ group.inputs[0].flip(), static_cast<uint8_t>(input.zero), signature, kernel);
  kernel.run = [=, taps = all_sums(Ints(weights->passes), bands.tap_offsets()),
                rounding = group.product_rounding(shape.down.kernel * shape.across.kernel),
                compute = weights->slides ? kernels.depthwise_3x3 : kernels.depthwise](const Call& call) {
    bands.run(call, joined, [&](kernels::ByteWindows windows, int64_t, int64_t) {
      windows.tap_offsets = taps.data();
      windows.taps = static_cast<int64_t>(taps.size());
      windows.pixels /= joined;
      windows.pixel_stride *= joined;
      windows.channels *= joined;
      windows.rounding = rounding;
      compute(windows, weights->packed.get());
    });
  };
  return kernel;
}

}  // namespace offramp::cpu
