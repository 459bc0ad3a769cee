#pragma once

#include <optional>

#include "allowance.h"
#include "offramp/session.h"
#include "options.h"
#include "picture.h"

namespace offramp::cli {

/// How an input of three or four dimensions holds pictures.
struct PictureLayout {
  int64_t batch = 1;
  int64_t channels = 3;
  int64_t height = 0;
  int64_t width = 0;
  bool batched = true;
  bool channels_last = false;

  Shape shape() const;
};

/// Nothing, if `input` has no axis of 1 or 3 channels. Where just one side is dynamic, it follows `width_per_height`.
std::optional<PictureLayout> picture_layout(const TensorInfo& input, double width_per_height = 1);

/// `picture` cropped, scaled and laid out to fit `input`, once for each member of the batch.
Tensor picture_tensor(const Picture& picture, const TensorInfo& input, const Normalisation& normalisation,
                      Allowance& allowance);

}  // namespace offramp::cli
