#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fail.h"
#include "offramp/session.h"
#include "text.h"

namespace offramp::cli {

/// A flag's "[NAME=]VALUE".
struct Argument {
  std::string text;
  /// The index of the input that it names, if it names one.
  std::optional<size_t> input;
  std::string value;
};

/// Names and paths may both hold '='. The longest name wins, unless only the whole of `text` is a file.
Argument parse_argument(std::string_view flag, const std::string& text, const std::vector<TensorInfo>& inputs);

inline bool is_called(const TensorInfo& input, std::string_view name) {
  return name == input.name || (!name.empty() && name == input.alias);
}

/// For each input, its Argument or null. Those without a name go to the remaining inputs, in order.
template <class T>
std::vector<const T*> assign(std::string_view flag, const std::vector<T>& arguments,
                             const std::vector<TensorInfo>& inputs) {
  std::vector<const T*> assigned(inputs.size());
  for (const T& argument : arguments) {
    if (!argument.input) continue;
    if (assigned[*argument.input]) bad_input("{} is given twice for input \"{}\"", flag, inputs[*argument.input].name);
    assigned[*argument.input] = &argument;
  }
  for (const T& argument : arguments) {
    if (argument.input) continue;
    const auto free = std::find(assigned.begin(), assigned.end(), nullptr);
    if (free == assigned.end())
      bad_input("{} {} is one too many: the model takes {}", flag, argument.text, inputs_text(inputs));
    *free = &argument;
  }
  return assigned;
}

}  // namespace offramp::cli
