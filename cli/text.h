#pragma once

#include <fmt/ranges.h>

#include <string>
#include <string_view>
#include <vector>

#include "offramp/session.h"

namespace offramp::cli {

/// What `text_of` gives for each of `items`, with `separator` between.
std::string joined(const auto& items, std::string_view separator, const auto& text_of) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const auto& item : items) texts.push_back(text_of(item));
  return fmt::format("{}", fmt::join(texts, separator));
}

/// "float32[batch,3,224,224]"
std::string type_text(const TensorInfo& info);
std::string type_text(const Tensor& tensor);

/// "image float32[1,3,224,224], ..."
std::string inputs_text(const std::vector<NamedTensor>& inputs);
/// The same with quotes, for a message.
std::string inputs_text(const std::vector<TensorInfo>& inputs);

/// "a, b and 5 more"
std::string abridged(const std::vector<std::string>& names, size_t most_shown = 2);

/// A relative error: "3.1e-04".
std::string error_text(double error);

}  // namespace offramp::cli
