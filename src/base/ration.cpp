#include "base/ration.h"

#include <utility>

namespace offramp {
namespace {

constexpr double kWorkForAByte = 64;

thread_local Ration* innermost_ration = nullptr;

}  // namespace

Ration::Ration(double work) : outer_(std::exchange(innermost_ration, this)), left_(work) {}

Ration::~Ration() { innermost_ration = outer_; }

void Ration::earn(size_t bytes_of_weights) {
  if (innermost_ration) innermost_ration->left_ += kWorkForAByte * static_cast<double>(bytes_of_weights);
}

bool Ration::spend(double work) {
  if (work > (innermost_ration ? innermost_ration->left_ : kBasicWork)) return false;
  if (innermost_ration) innermost_ration->left_ -= work;
  return true;
}

}  // namespace offramp
