#include "text.h"

#include <algorithm>
#include <span>

namespace offramp::cli {

std::string type_text(const TensorInfo& info) {
  const auto size_text = [](const Dimension& dimension) {
    return std::visit([](const auto& size) { return fmt::format("{}", size); }, dimension);
  };
  return fmt::format("{}[{}]", to_string(info.dtype), joined(info.shape, ",", size_text));
}

std::string type_text(const Tensor& tensor) {
  return fmt::format("{}[{}]", to_string(tensor.dtype()), fmt::join(tensor.shape(), ","));
}

std::string inputs_text(const std::vector<NamedTensor>& inputs) {
  return joined(inputs, ", ", [](const NamedTensor& input) { return input.name + " " + type_text(input.tensor); });
}

std::string inputs_text(const std::vector<TensorInfo>& inputs) {
  const auto text = [](const TensorInfo& input) { return fmt::format("\"{}\" {}", input.name, type_text(input)); };
  return inputs.empty() ? "no inputs" : joined(inputs, ", ", text);
}

std::string abridged(const std::vector<std::string>& names, size_t most_shown) {
  const std::span shown(names.data(), std::min(names.size(), most_shown));
  const std::string more = names.size() > most_shown ? fmt::format(" and {} more", names.size() - most_shown) : "";
  return fmt::format("{}{}", fmt::join(shown, ", "), more);
}

std::string error_text(double error) { return error == 0 ? "0" : fmt::format("{:.1e}", error); }

}  // namespace offramp::cli
