#pragma once

#include <span>

#include "cpu/kernel.h"
#include "ops/op.h"

// Element-wise float32 ops, one after another. They take turns on a piece that stays in the L1 cache, so a chain is one
// pass over memory, and gives the bits that its ops would give apart.

namespace offramp::cpu {

/// An op on the result so far. A binary one also takes the step's next input.
struct Link {
  Op op;
  /// Whether the result so far is its second operand.
  bool second = false;
};

constexpr size_t kMostChainInputs = 3;
/// A run cannot be stopped within a piece.
constexpr size_t kMostChainLinks = 32;

/// Whether an op on float32 has a vector loop.
bool can_chain(const Op& op);

/// Every op's result has the output's shape. The tensors need not be dense.
Kernel prepare_chain(const Op& first, std::span<const Link> links, const Signature& signature);

}  // namespace offramp::cpu
