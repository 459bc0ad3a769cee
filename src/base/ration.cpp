#include "base/ration.h"

#include <utility>

namespace offramp {
namespace {

constexpr double kWorkForAByte = 64;

thread_local Ration* innermost_ration = nullptr;

}  // namespace

Ration::Ration(double work) : outer_(std::exchange(innermost_ration, this)), granted_(work) {}

Ration::~Ration() { innermost_ration = outer_; }

void Ration::earn(size_t bytes_of_weights) {
  if (innermost_ration) innermost_ration->granted_ += kWorkForAByte * static_cast<double>(bytes_of_weights);
}

double Ration::granted() { return innermost_ration ? innermost_ration->granted_ : kBasicWork; }

bool Ration::spend(double work) {
  if (!innermost_ration) return work <= kBasicWork;
  if (innermost_ration->spent_ + work > innermost_ration->granted_) return false;
  innermost_ration->spent_ += work;
  return true;
}

}  // namespace offramp
