#pragma once

#include "offramp/error.h"

namespace offramp::offload {

/// The text of an error that is to be held against a device or a step. A `limit` error is the Session's own, and would
/// not recur with more memory, so it is thrown on.
inline const char* as_reason(const Error& error) {
  if (error.code() == ErrorCode::limit) throw Error(error);
  return error.what();
}

}  // namespace offramp::offload
