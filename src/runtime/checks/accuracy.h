#pragma once

#include <set>

#include "offload/region.h"

namespace offramp::checks {

/// What a tensor's elements stand for, which decides how they are compared.
struct Meaning {
  /// Indices, counts and booleans, which are either right or wrong.
  bool discrete = false;
  bool quantised = false;
  double scale = 1;
  double zero = 0;
  /// It only goes into a softmax's scores, where any number far below the others does the same job.
  bool mask = false;
  /// Whether its worst element counts. Among quantised steps, a few drift far apart by chance.
  bool by_element = true;
};

/// The error as `NodeDiff` defines it, with `slack` taken off each element's difference.
double distance(const Tensor& found, const Tensor& expected, const Meaning& meaning, double slack = 0);
/// The element that is furthest off.
struct Worst {
  size_t place = 0;
  double found = 0;
  double expected = 0;
  double apart = 0;
};

/// The tensors have one shape.
Worst find_worst(const Tensor& found, const Tensor& expected, const Meaning& meaning);

/// Of its finite elements.
double largest_magnitude(const Tensor& tensor);

/// The errors that a region may have.
struct Limits {
  /// Up to this, its answer seems right.
  double trusted;
  /// Of one step, on the same inputs as the CPU's.
  double step;
  /// Of the whole, where it is only rounding.
  double rounding;
};

/// How one region's tensors are judged.
class Standard {
 public:
  /// `region` has kept its units. A `tolerance` of 0 stands for what suits its precision.
  Standard(const offload::Region& region, double tolerance);

  const Limits& limits() const { return limits_; }
  bool half_precision() const { return half_precision_; }

  Meaning meaning(TensorId tensor) const;
  /// The share of its elements that the device's floats cannot hold.
  double overflow(TensorId tensor, const Tensor& value) const;

 private:
  const offload::Units& units_;
  const bool half_precision_;
  bool quantised_ = false;
  Limits limits_{};
  /// The results of products on integers, which are sums like any other.
  std::set<TensorId> sums_;
};

}  // namespace offramp::checks
