#include "cpu/stored_packing.h"

#include <fmt/core.h>

#include "base/digest.h"

namespace offramp::cpu {
namespace {

/// Raise it when any packing's bytes change, so that those of older files are not found. They are then repacked.
constexpr int kPackingVersion = 1;

}  // namespace

StoredPacking::StoredPacking(const Tensor& weights, std::string_view kind, const Ints& sizes)
    : stored_(StoredTensor::of(weights)) {
  if (stored_) key_ = fmt::format("{} {} {}", kPackingVersion, kind, Digest().add(sizes).hex());
}

const Packing* StoredPacking::find() const {
  if (!stored_) return nullptr;
  const auto found = stored_->packings().find(key_);
  return found == stored_->packings().end() ? nullptr : &found->second;
}

Tensor plain_weights(const Tensor& weights) {
  const StoredTensor* stored = StoredTensor::of(weights);
  return stored ? stored->plain().reshaped(weights.shape()) : weights;
}

}  // namespace offramp::cpu
