#pragma once

#include <cstddef>

namespace offramp {

/// How much one call may compute ahead of a run, since no timeout applies while a model opens. It is some seconds'
/// work, and more in proportion to the files that the model comes from. Work counts in bytes read or written.
///
/// The innermost that lives on a thread is the one in use. Without any, each piece of work has a whole one to itself.
class Ration {
 public:
  static constexpr double kBasicWork = 1 << 30;

  explicit Ration(double work = kBasicWork);
  Ration(const Ration&) = delete;
  ~Ration();

  static void earn(size_t bytes_of_weights);
  /// All that it has had, spent or not.
  static double granted();
  /// Says whether that much was left.
  static bool spend(double work);

 private:
  Ration* const outer_;
  double granted_;
  double spent_ = 0;
};

}  // namespace offramp
