#include "picture_input.h"

#include <algorithm>
#include <cmath>

#include "elements.h"
#include "fail.h"
#include "text.h"

namespace offramp::cli {
namespace {

constexpr int64_t kDefaultSide = 224;

std::optional<int64_t> fixed_size(const Dimension& dimension) {
  const auto* size = std::get_if<int64_t>(&dimension);
  return size ? std::optional(*size) : std::nullopt;
}

/// Which of the two axes that could be the channels' is: one of 3 before one of 1, before a dynamic one.
std::optional<bool> channels_are_last(std::optional<int64_t> first, std::optional<int64_t> last) {
  for (const std::optional<int64_t> channels : {std::optional<int64_t>(3), std::optional<int64_t>(1), {}}) {
    if (first == channels) return false;
    if (last == channels) return true;
  }
  return std::nullopt;
}

int64_t side_of(double length) { return std::llround(std::clamp<double>(length, 1, Picture::kMostPixels)); }

/// ITU-R BT.601, as in JPEG, Pillow and OpenCV.
float luma(const Colour& colour) { return 0.299F * colour[0] + 0.587F * colour[1] + 0.114F * colour[2]; }

float for_channel(const std::vector<float>& values, int64_t channel, float otherwise) {
  return values.empty() ? otherwise : values[values.size() == 1 ? 0 : channel];
}

void check_fit(const TensorInfo& input, const std::optional<PictureLayout>& layout,
               const Normalisation& normalisation) {
  const std::string found = fmt::format("input \"{}\" is {}", input.name, type_text(input));
  const bool holds_reals = is_float(input.dtype) || input.quantization;
  if (!layout || (!holds_reals && input.dtype != DType::uint8)) {
    bad_input("{}; a picture needs floats or uint8 in 3 or 4 dimensions, with 1 or 3 channels. Give a .npy file",
              found);
  }
  if (!holds_reals && normalisation.given()) bad_input("{}; --mean and --std are for floats", found);
  if (layout->channels == 1 && std::max(normalisation.mean.size(), normalisation.deviation.size()) > 1) {
    bad_input("{}, which is grey; expected one value for --mean and --std, not three", found);
  }
}

}  // namespace

Shape PictureLayout::shape() const {
  Shape result = channels_last ? Shape{batch, height, width, channels} : Shape{batch, channels, height, width};
  if (!batched) result.erase(result.begin());
  return result;
}

std::optional<PictureLayout> picture_layout(const TensorInfo& input, double width_per_height) {
  const size_t rank = input.shape.size();
  if (rank != 3 && rank != 4) return std::nullopt;
  const auto from_end = [&](size_t back) { return fixed_size(input.shape[rank - back]); };
  const std::optional<bool> last = channels_are_last(from_end(3), from_end(1));
  if (!last) return std::nullopt;

  PictureLayout layout{.batched = rank == 4, .channels_last = *last};
  if (layout.batched) layout.batch = from_end(4).value_or(1);
  // The dynamic first axis of three is more often a batch of grey pictures than their channels.
  layout.channels = from_end(*last ? 1 : 3).value_or(layout.batched || *last ? 3 : 1);
  const std::optional<int64_t> height = from_end(*last ? 3 : 2);
  const std::optional<int64_t> width = from_end(*last ? 2 : 1);
  layout.height = height.value_or(width ? side_of(*width / width_per_height) : kDefaultSide);
  layout.width = width.value_or(height ? side_of(*height * width_per_height) : kDefaultSide);
  return layout;
}

Tensor picture_tensor(const Picture& picture, const TensorInfo& input, const Normalisation& normalisation,
                      Allowance& allowance) {
  const auto layout = picture_layout(input, static_cast<double>(picture.width()) / picture.height());
  check_fit(input, layout, normalisation);
  Tensor tensor = allowance.tensor(input.dtype, layout->shape());
  const std::vector<Colour> colours = picture.fitted(layout->width, layout->height);
  const auto pixels = static_cast<int64_t>(colours.size());
  // An 8-bit input's range is a picture's, whatever its scale says that the model makes of it.
  const bool as_bytes = (input.dtype == DType::uint8 || input.dtype == DType::int8) && !normalisation.given();
  const float black = input.dtype == DType::int8 ? -128 : 0;

  for (int64_t index = 0; index < tensor.size(); ++index) {
    const int64_t channel = (layout->channels_last ? index : index / pixels) % layout->channels;
    const Colour& colour = colours[(layout->channels_last ? index / layout->channels : index) % pixels];
    const float value = layout->channels == 1 ? luma(colour) : colour[channel];
    const float mean = for_channel(normalisation.mean, channel, 0);
    const float real = (value - mean) / for_channel(normalisation.deviation, channel, 1);
    if (as_bytes) {
      set_element(tensor, index, std::nearbyint(value * 255) + black);
    } else {
      set_real(tensor, index, real, input.quantization);
    }
  }
  return tensor;
}

}  // namespace offramp::cli
