#pragma once

#include "base/error.h"
#include "offramp/offramp.h"

namespace offramp::capi {

/// The exception that is being handled, as C gets it.
offramp_error* current_error() noexcept;

/// Every function that can fail runs within this, so that no exception reaches C.
template <class Action>
offramp_error* guarded(const Action& action) noexcept {
  try {
    action();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

/// Throws `invalid_input` for null.
template <class T>
T* not_null(T* pointer, std::string_view what) {
  if (!pointer) fail(ErrorCode::invalid_input, "{} is null", what);
  return pointer;
}

/// As `guarded`, with `*result` set to what `make` returns, or to null.
template <class T, class Make>
offramp_error* produce(T* result, const Make& make) noexcept {
  return guarded([&] {
    *not_null(result, "the pointer for the result") = {};
    *result = make();
  });
}

}  // namespace offramp::capi
