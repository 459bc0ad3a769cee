#include "arguments.h"

#include <filesystem>

#include "text.h"

namespace offramp::cli {

Argument parse_argument(std::string_view flag, const std::string& text, const std::vector<TensorInfo>& inputs) {
  Argument best{text, std::nullopt, text};
  for (size_t index = 0; index < inputs.size(); ++index) {
    for (const std::string& name : {inputs[index].name, inputs[index].alias}) {
      if (name.empty() || !text.starts_with(name + "=") || text.size() - name.size() > best.value.size()) continue;
      best = {text, index, text.substr(name.size() + 1)};
    }
  }
  std::error_code ignored;
  if (std::filesystem::exists(text, ignored) && !std::filesystem::exists(best.value, ignored)) {
    return {text, std::nullopt, text};
  }
  if (!best.input && text.find('=') != std::string::npos && !std::filesystem::exists(text, ignored)) {
    bad_input("{} {} names no input of the model, which takes {}", flag, text, inputs_text(inputs));
  }
  return best;
}

}  // namespace offramp::cli
