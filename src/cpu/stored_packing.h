#pragma once

#include "base/sizes.h"
#include "base/stored_tensor.h"

namespace offramp::cpu {

/// The place that a compiled model has for one packing of some weights. Other weights have none.
class StoredPacking {
 public:
  /// `sizes`, with `kind` and the weights' elements, must decide every byte of the packing.
  StoredPacking(const Tensor& weights, std::string_view kind, const Ints& sizes);

  /// Null unless the file has it.
  const Packing* find() const;
  /// Whether the model is being compiled, and the packing is to be added.
  bool is_wanted() const { return stored_ && stored_->takes_packings(); }
  void add(Packing packing) const { stored_->add(key_, std::move(packing)); }

 private:
  StoredTensor* stored_;
  std::string key_;
};

/// The same elements. Where they have to be unpacked, that memory is freed with the result.
Tensor plain_weights(const Tensor& weights);

}  // namespace offramp::cpu
