#include "runtime/checks/race.h"

#include <algorithm>
#include <cmath>

#include "base/budget.h"
#include "base/elements.h"
#include "base/watch.h"

namespace offramp::checks {

std::vector<double> race(const std::vector<std::function<void()>>& contenders, Deadline deadline) {
  using Clock = std::chrono::steady_clock;
  constexpr int kLeastRounds = 2;
  constexpr int kUsualRounds = 5;
  constexpr int kMostRounds = 30;
  constexpr std::chrono::milliseconds kEnough{100};
  // No hiccup of the machine's explains such a gap.
  const auto is_hopeless = [](double time, double best) { return time > 4 * best + 20'000; };

  std::vector<double> times(contenders.size(), INFINITY);
  Clock::time_point warm;
  for (int round = 0; round < kMostRounds; ++round) {
    if (round == 1) warm = Clock::now();
    if (round >= kLeastRounds && Clock::now() > deadline) break;
    if (round >= kUsualRounds && Clock::now() - warm > kEnough) break;
    for (size_t i = 0; i < times.size(); ++i) {
      if (round >= kLeastRounds && is_hopeless(times[i], std::ranges::min(times))) continue;
      stop_if_asked();
      const Clock::time_point start = Clock::now();
      contenders[i]();
      times[i] = std::min(times[i], std::chrono::duration<double, std::micro>(Clock::now() - start).count());
    }
  }
  return times;
}

Tensor make_up(const Type& type, int integer) {
  const Ints shape = *to_static(type.shape);
  check_fits_in_memory(byte_size(DType::float64, element_count(shape)));
  std::vector<double> values(element_count(shape), integer);
  for (size_t i = 0; is_float(type.dtype) && i < values.size(); ++i)
    values[i] = 0.1 + 0.009 * static_cast<double>(i * 37 % 101);
  return tensor_from_doubles(type.dtype, shape, values);
}

}  // namespace offramp::checks
