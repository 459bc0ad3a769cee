#include "base/budget.h"
#include "base/elements.h"
#include "cpu/pace.h"
#include "cpu/products/conv.h"
#include "cpu/products/gemm.h"

namespace offramp::cpu {
namespace {

/// Long rows are taken in pieces of about this many pixels, which stay in the L1 cache from vector to vector.
constexpr int64_t kPiece = 64;

PackedWeights pack_taps(const kernels::DepthwiseBlock& block, const Signature& signature, Kernel& kernel) {
  const int64_t lanes = signature.kernels.matrix.lanes;
  const int64_t taps = block.down.kernel * block.across.kernel;
  const auto pack = [=](const void* source, int64_t, float* packed) {
    for (int64_t next = 0; next < block.channels; next += lanes) {
      const int64_t first = std::max<int64_t>(std::min(next, block.channels - lanes), 0);
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t place = tap % block.down.kernel * block.across.kernel + tap / block.down.kernel;
        for (int64_t channel = first; channel < first + lanes; ++channel) {
          *packed++ = channel < block.channels ? load_unaligned<float>(source, channel * taps + place) : 0;
        }
      }
    }
  };
  return {signature, kernel, "taps", taps * round_up(block.channels, lanes), 1, pack};
}

/// The work, in few parts, since rows are quicker taken several at a time. An item is one row of one piece, the rows
/// changing fastest. A small image is parted by channels instead, as the product before it will have been.
struct Parts {
  Parts(const kernels::DepthwiseBlock& block, int64_t images, const Signature& signature)
      : lanes(signature.kernels.matrix.lanes),
        pieces(ceil_div(block.across.output, kPiece)),
        items(images * pieces * block.down.output),
        row_cost(kPiece / 8 * round_up(block.channels, lanes) * block.down.kernel * block.across.kernel),
        most_rows(round_up(ceil_div(kWorkBetweenStops, row_cost), row_cost < kWorkBetweenStops ? 12 : 1)) {
    constexpr int64_t kLeastOutputs = 8192;
    const int64_t threads = signature.threads;
    const int64_t outputs = signature.outputs[0].size();
    by_channels = 8 * outputs / block.channels < block.channels && block.channels >= 2 * lanes * threads;
    const int64_t turns = by_channels || threads == 1 ? 1 : std::clamp<int64_t>(items / (16 * threads), 1, 4);
    count = std::clamp<int64_t>(outputs / kLeastOutputs, 1, threads * turns);
  }

  void run(int64_t part, kernels::DepthwiseBlock block, const Gemm::Operands& operands,
           void (*compute)(const kernels::DepthwiseBlock&)) const {
    const auto first_channel = [&](int64_t of) {
      return of == count ? block.channels : block.channels / lanes * of / count * lanes;
    };
    const int64_t channel = by_channels ? first_channel(part) : 0;
    if (by_channels) block.channels = first_channel(part + 1) - channel;
    block.weights = operands.b + channel * block.down.kernel * block.across.kernel;
    block.bias = operands.bias ? operands.bias + channel : nullptr;
    const int64_t rows = block.down.output;
    const int64_t end = by_channels ? items : items * (part + 1) / count;
    Pace pace;
    for (int64_t item = by_channels ? 0 : items * part / count; item < end; item += block.end_row - block.first_row) {
      const int64_t image = item / rows / pieces;
      const int64_t piece = item / rows % pieces;
      const int64_t first_output = image * rows * block.across.output;
      block.input = operands.a + image * block.down.input * block.across.input * block.input_pitch + channel;
      block.addend = operands.residual ? operands.residual + first_output * block.addend_pitch + channel : nullptr;
      block.output = operands.c + first_output * block.output_pitch + channel;
      block.first_row = item % rows;
      block.end_row = std::min(rows, block.first_row + std::min(end - item, most_rows));
      block.first_pixel = block.across.output * piece / pieces;
      block.end_pixel = block.across.output * (piece + 1) / pieces;
      compute(block);
      pace.add((block.end_row - block.first_row) * row_cost);
    }
  }

  int64_t lanes;
  int64_t pieces;
  int64_t items;
  /// Of an item, and how many go between two chances to stop. A multiple of 12 suits every kernel.
  int64_t row_cost;
  int64_t most_rows;
  bool by_channels;
  int64_t count;
};

}  // namespace

std::optional<Kernel> conv_depthwise(const ops::Conv& op, const Epilogue& epilogue, const Signature& signature) {
  const Ints& input = signature.inputs[0].shape;
  const Ints& filters = signature.inputs[1].shape;
  const Ints& output = signature.outputs[0].shape;
  const int64_t channels = input.back();
  // One channel would fill one lane, as it does in the GEMM, whose loop is the tighter.
  if (op.groups != channels || channels == 1 || output.back() != channels || input.size() > 4) return std::nullopt;
  if (signature.inputs[0].size() == 0) return std::nullopt;

  const std::vector<ops::Margins> margins = conv_margins(op, signature);
  const auto slide = [&](size_t i) {
    return kernels::Slide{input[i + 1],        output[i + 1],         filters[i + 2],
                          op.window.stride(i), op.window.dilation(i), margins[i].before};
  };
  // TFLite has no 1-D convolution, so its sequences are images of one column. Such an image is taken as one row.
  const bool one_row =
      margins.size() == 1 || (input[2] == 1 && output[2] == 1 && filters[3] == 1 && margins[1].before == 0);
  const kernels::DepthwiseBlock common{.down = one_row ? kernels::Slide{} : slide(0),
                                       .across = slide(one_row ? 0 : 1),
                                       .channels = channels,
                                       .input_pitch = signature.inputs[0].pitch(),
                                       .addend_pitch = epilogue.residual ? signature.inputs[kResidualInput].pitch() : 0,
                                       .activation = epilogue.activation,
                                       .output_pitch = signature.outputs[0].pitch()};

  Kernel kernel{"depthwise float32 " + channels_last_name(signature.outputs[0].rank())};
  const PackedWeights weights = pack_taps(common, signature, kernel);
  const int64_t line = common.down.kernel == 1 ? 0 : common.across.input * common.input_pitch;
  const auto zeros = std::make_shared<MeteredVector<float>>(line);

  kernel.run = [=, parts = Parts(common, output[0], signature), compute = signature.kernels.matrix.depthwise,
                step = StepOperands(epilogue, signature)](const Call& call) {
    const Gemm::Operands operands = step.of(call, call.input<float>(0), weights.get(call));
    call.pool.run(parts.count, [&](int64_t part, int) {
      kernels::DepthwiseBlock block = common;
      block.zeros = zeros->data();
      parts.run(part, block, operands, compute);
    });
  };
  return kernel;
}

}  // namespace offramp::cpu
