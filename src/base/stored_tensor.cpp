#include "base/stored_tensor.h"

#include "base/elements.h"

namespace offramp {

StoredTensor::StoredTensor(DType dtype, int64_t size, Tensor plain, Packings packings)
    : dtype_(dtype), size_(size), plain_(std::move(plain)), packings_(std::move(packings)) {}

StoredTensor::StoredTensor(const Tensor& plain)
    : dtype_(plain.dtype()), size_(plain.size()), plain_(aligned(plain).reshaped({size_})), takes_packings_(true) {}

Tensor StoredTensor::tensor(std::shared_ptr<StoredTensor> stored, std::vector<int64_t> shape) {
  Tensor tensor;
  tensor.size_ = stored->size_;
  tensor.dtype_ = stored->dtype_;
  tensor.present_ = true;
  tensor.stored_ = std::move(stored);
  return tensor.reshaped(std::move(shape));
}

void StoredTensor::settle(Packings packings, bool keeps_plain) {
  packings_ = std::move(packings);
  takes_packings_ = false;
  if (!keeps_plain) plain_ = {};
}

const void* StoredTensor::elements() {
  if (plain_) return plain_.data();
  const std::lock_guard lock(mutex_);
  if (!recovered_) recovered_ = plain();
  return recovered_.data();
}

Tensor StoredTensor::plain() const {
  if (plain_) return plain_;
  std::vector<const Packing*> all;
  for (const auto& [key, packing] : packings_) all.push_back(&packing);
  return recover_elements(dtype_, size_, all);
}

}  // namespace offramp
