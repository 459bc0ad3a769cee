#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "offramp/session.h"

namespace offramp::cli {

using Json = nlohmann::ordered_json;

template <class T>
Json value_or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Lists of {"name", "dtype", "shape"}.
Json describe(const std::vector<TensorInfo>& tensors);
Json describe(const std::vector<NamedTensor>& tensors);

/// {"nodes", "regions"} and any "measurements", as Python's `explain` and `profile` return them.
Json describe(const Explanation& explanation);

/// Prints pure ASCII, with U+FFFD for each byte of a name that is not UTF-8.
void print_json(const Json& value);

}  // namespace offramp::cli
