#pragma once

#include <algorithm>
#include <initializer_list>

#include "ops/op.h"

// The kinds of op that placement tells apart.

namespace offramp::offload {

inline bool is_named(const Op& op, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, op_name(op)) > 0;
}

/// Whether each element of its result is one of an input, unchanged.
inline bool only_moves(const Op& op) {
  if (const auto* resize = std::get_if<ops::Resize>(&op)) return resize->mode == ops::Resize::Mode::nearest;
  if (const auto* scatter = std::get_if<ops::ScatterND>(&op)) return scatter->combine == ops::Combine::replace;
  if (const auto* scatter = std::get_if<ops::ScatterElements>(&op)) return scatter->combine == ops::Combine::replace;
  return is_named(op, {"reshape", "transpose", "concat", "slice", "pad", "expand", "select", "gather",
                       "gather_elements", "gather_nd"});
}

inline bool is_quantisation(const Op& op) { return is_named(op, {"quantize", "dequantize"}); }

/// The input that holds indices, if any does.
inline std::optional<size_t> index_input(const Op& op) {
  if (std::holds_alternative<ops::RoiPool>(op)) return 2;
  if (is_named(op, {"gather", "gather_elements", "gather_nd", "scatter_elements", "scatter_nd"})) return 1;
  return std::nullopt;
}

/// Whether its first input and its output are channels-last images.
inline bool takes_image(const Op& op) {
  return std::holds_alternative<ops::Pool>(op) || std::holds_alternative<ops::RoiPool>(op) ||
         is_named(op, {"conv", "conv_transpose", "resize", "grid_sample", "group_norm"});
}

}  // namespace offramp::offload
