// Computes a delegate's graphs with the test drivers' loops.
#pragma once

#include "offramp/delegate/device.h"

namespace faulty {

namespace delegate = offramp::delegate;

// Throws for a node that `run` cannot compute.
void check_known(const delegate::Node& node);

// What is wrong with the results of one op.
struct Flaw {
  enum class Kind {
    offset,   // too great by one
    factor,   // too great by a twentieth
    element,  // the last is off by the largest one's size
    nan,      // the last is NaN
  };

  std::string op;
  Kind kind = Kind::offset;
  // If set, only in a graph that has this op before it.
  std::string after;
  // Only where a result is at least this large.
  double from = 0;
};

void run(const delegate::Graph& graph, const delegate::Traits& traits, const Flaw& flaw, delegate::Buffers inputs,
         delegate::Buffers outputs);

}  // namespace faulty
