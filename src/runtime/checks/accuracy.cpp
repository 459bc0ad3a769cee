#include "runtime/checks/accuracy.h"

#include <fmt/core.h>

#include "base/elements.h"
#include "offload/kinds.h"

namespace offramp::checks {
namespace {

constexpr Limits kSingleLimits{.trusted = 2e-5, .step = 2e-4, .rounding = 1e-3};
constexpr Limits kHalfLimits{.trusted = 2e-3, .step = 1e-2, .rounding = 5e-2};
/// Two correct implementations round some ties apart, and each layer then spreads whole steps.
constexpr double kQuantisedRounding = 0.25;

bool are_masked(double found, double expected) {
  constexpr double kLeastMask = 4096;
  constexpr double kLeastThatMasks = 256;
  // A mask that is to be subtracted is positive.
  const bool is_mask = expected <= -kLeastMask ||
                       (expected > kLeastMask && offload::narrow_mask(convert<float>(expected)) < expected / 2);
  return is_mask && std::copysign(1.0, expected) * found >= kLeastThatMasks;
}

/// Infinite where only one is a NaN or an infinity.
double difference(double found, double expected) {
  if (found == expected || (std::isnan(found) && std::isnan(expected))) return 0;
  return std::isnan(found - expected) ? INFINITY : std::abs(found - expected);
}

}  // namespace

double distance(const Tensor& found, const Tensor& expected, const Meaning& meaning, double slack) {
  if (found.shape() != expected.shape()) return INFINITY;
  const std::vector<double> values = to_doubles(found);
  const std::vector<double> wanted = to_doubles(expected);
  double differing = 0;
  double squared_error = 0;
  double squared_size = 0;
  double worst = 0;
  double largest = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (meaning.mask && are_masked(values[i], wanted[i])) continue;
    const double apart = difference(values[i], wanted[i]);
    differing += apart > 0;
    if (apart == 0 && !std::isfinite(wanted[i])) continue;
    if (std::isinf(apart) && !meaning.discrete) return INFINITY;
    const double error = std::max(apart - slack, 0.0);
    const double size = std::abs(wanted[i] - meaning.zero);
    squared_error += error * error;
    squared_size += size * size;
    worst = std::max(worst, error);
    largest = std::max(largest, size);
  }
  if (meaning.discrete) return differing > 0 ? differing / static_cast<double>(wanted.size()) : 0;
  // Against nothing but zeros, an error can only be absolute.
  if (largest == 0) return worst;
  return std::max(std::sqrt(squared_error / squared_size), meaning.by_element ? worst / largest : 0);
}

Worst find_worst(const Tensor& found, const Tensor& expected, const Meaning& meaning) {
  const std::vector<double> values = to_doubles(found);
  const std::vector<double> wanted = to_doubles(expected);
  Worst worst;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const double apart = meaning.mask && are_masked(values[i], wanted[i]) ? 0 : difference(values[i], wanted[i]);
    if (apart > worst.apart) worst = {i, values[i], wanted[i], apart};
  }
  return worst;
}

double largest_magnitude(const Tensor& tensor) {
  double largest = 0;
  for (const double value : to_doubles(tensor)) largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
  return largest;
}

Standard::Standard(const offload::Region& region, double tolerance)
    : units_(*region.members().units),
      half_precision_(region.compiled().device->traits().half_precision),
      limits_(half_precision_ ? kHalfLimits : kSingleLimits) {
  for (const size_t unit : region.members().places) {
    quantised_ |= std::holds_alternative<ops::Quantize>(units_[unit].steps.back()->op);
    if (is_product(units_[unit].step().op)) sums_.insert(units_[unit].step().outputs[0]);
  }
  if (quantised_) limits_.rounding = kQuantisedRounding;
  if (tolerance > 0) limits_.trusted = limits_.rounding = tolerance;
}

Meaning Standard::meaning(TensorId tensor) const {
  const DType dtype = units_.program().tensors()[tensor].type.dtype;
  Meaning meaning{.by_element = !quantised_};
  if (is_float(dtype)) {
    meaning.mask = units_.masks().is_mask(tensor);
    return meaning;
  }
  const offload::Encoding* encoding = units_.encodings().find(tensor);
  meaning.quantised = encoding || (quantised_ && offload::can_be_quantised(dtype));
  meaning.discrete = !meaning.quantised && !sums_.contains(tensor);
  if (encoding) {
    meaning.scale = encoding->scales.front();
    meaning.zero = encoding->zero_points.front();
  }
  return meaning;
}

double Standard::overflow(TensorId tensor, const Tensor& value) const {
  if (!half_precision_ || value.dtype() != DType::float32) return 0;
  const bool is_mask = units_.masks().is_mask(tensor);
  const auto overflows = [&](float element) { return offload::overflows_half(element, is_mask); };
  return static_cast<double>(std::ranges::count_if(value.values<float>(), overflows)) /
         static_cast<double>(value.size());
}

}  // namespace offramp::checks
