#include <fmt/core.h>

#include <algorithm>

#include "commands.h"
#include "print.h"
#include "stopwatch.h"
#include "totals.h"
#include "warm_model.h"

namespace offramp::cli {
namespace {

/// Each run's milliseconds, the fastest first.
std::vector<double> time_runs(const WarmModel& model, std::optional<int> runs) {
  constexpr size_t kFewestRuns = 3;
  constexpr double kDefaultMilliseconds = 2000;
  std::vector<double> times;
  const Stopwatch all;
  while (runs ? times.size() < *runs : times.size() < kFewestRuns || all.milliseconds() < kDefaultMilliseconds) {
    const Stopwatch one;
    model.session.run(model.inputs, model.options);
    times.push_back(one.milliseconds());
  }
  std::sort(times.begin(), times.end());
  return times;
}

}  // namespace

void bench(const Options& options) {
  const WarmModel model = warm_up(options);
  const std::vector<double> times = time_runs(model, options.runs);
  const double median = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  const double ninetieth = times[(times.size() * 9 - 1) / 10];
  const Explanation explanation = model.session.explain(options.entry);
  const double flops = total_of(explanation).flops;

  if (options.json) {
    Json report = describe_conditions(model);
    report.update({{"open_ms", model.open_milliseconds},
                   {"first_run_ms", model.first_run_milliseconds},
                   {"runs", times.size()},
                   {"min_ms", times.front()},
                   {"median_ms", median},
                   {"p90_ms", ninetieth},
                   {"flops", flops}});
    return print_json(report);
  }
  const auto text = [](double milliseconds) { return fmt::format("{:.3f} ms", milliseconds); };
  const std::string rate = gigaflops_per_second(flops, median * 1e3);
  print_conditions(model);
  print_table("lrl", {{"open", text(model.open_milliseconds)},
                      {"first run", text(model.first_run_milliseconds)},
                      {"fastest", text(times.front()), fmt::format("of {} more", times.size())},
                      {"median", text(median), rate.empty() ? "" : rate + " GFLOP/s"},
                      {"90th percentile", text(ninetieth)}});
  if (!options.delegates.empty()) print(fmt::format("\n{}\n", delegation_text(explanation)));
}

}  // namespace offramp::cli
