#pragma once

#include "offramp/delegate/device.h"
#include "offramp/error.h"

namespace offramp::offload {

/// A refusal that would hold for a node's parts too.
struct DeadEnd : Error {
  explicit DeadEnd(const std::string& reason) : Error(ErrorCode::unsupported, reason) {}
};

/// Gives a node the types that the device takes, and converts its constants. Throws `unsupported` where there is no
/// such type, or where the node's result would suffer more than rounding.
void narrow(delegate::Node& node, const delegate::Traits& traits);

}  // namespace offramp::offload
