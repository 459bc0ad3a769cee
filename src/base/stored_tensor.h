#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/packing.h"
#include "offramp/tensor.h"

namespace offramp {

/// The elements of a constant of a compiled model, and the packings that kernels read in their place. Where a file has
/// only packings, the elements are recovered when something asks for them.
class StoredTensor {
 public:
  using Packings = std::map<std::string, Packing>;

  /// `plain` is aligned. It may be absent, and is otherwise all `size` elements.
  StoredTensor(DType dtype, int64_t size, Tensor plain, Packings packings);
  /// One that is being compiled, and so takes packings.
  explicit StoredTensor(const Tensor& plain);

  /// A Tensor of these elements.
  static Tensor tensor(std::shared_ptr<StoredTensor> stored, std::vector<int64_t> shape);
  /// Null for any other Tensor.
  static StoredTensor* of(const Tensor& tensor) { return tensor.stored_.get(); }

  /// It keeps them once it has recovered them. Any thread may call it.
  const void* elements();
  /// A vector of the elements, which it does not keep.
  Tensor plain() const;

  DType dtype() const { return dtype_; }
  int64_t size() const { return size_; }
  bool has_plain() const { return static_cast<bool>(plain_); }
  const Packings& packings() const { return packings_; }
  bool takes_packings() const { return takes_packings_; }
  void add(const std::string& key, Packing packing) { packings_.emplace(key, std::move(packing)); }
  /// Ends the compiling. Without `keeps_plain`, the packings must hold all the elements.
  void settle(Packings packings, bool keeps_plain);

 private:
  DType dtype_;
  int64_t size_;
  Tensor plain_;
  Packings packings_;
  bool takes_packings_ = false;
  std::mutex mutex_;
  Tensor recovered_;
};

}  // namespace offramp
