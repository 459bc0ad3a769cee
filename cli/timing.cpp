#include "timing.h"

#include <fmt/core.h>

#include "inputs.h"
#include "model.h"
#include "text.h"

namespace offramp::cli {

WarmModel warm_up(const Options& options) {
  const Stopwatch opening;
  Session session = open_model(options);
  const double milliseconds = opening.milliseconds();
  WarmModel model = warm_up(std::move(session), options);
  model.open_milliseconds = milliseconds;
  return model;
}

WarmModel warm_up(Session session, const Options& options) {
  const bool is_made_up = !made_up_names(session, options).empty();
  WarmModel model{std::move(session), {.entry = options.entry, .warm_up = is_made_up}};
  if (is_made_up && verifies(options)) model.caveat = "only on made-up inputs; give real ones with -i";
  model.inputs = try_inputs(model.session, options, [&](const std::vector<NamedTensor>& inputs) {
    const Stopwatch running;
    model.session.run(inputs, model.options);
    model.first_run_milliseconds = running.milliseconds();
  });
  return model;
}

std::vector<Row> input_rows(const WarmModel& model) {
  std::vector<Row> rows{{"inputs", inputs_text(model.inputs)}};
  if (!model.caveat.empty()) rows.push_back({"checked", model.caveat});
  return rows;
}

Json describe_conditions(const WarmModel& model) {
  return {{"inputs", describe(model.inputs)},
          {"threads", model.session.threads()},
          {"instruction_set", model.session.instruction_set()}};
}

void print_conditions(const WarmModel& model) {
  std::vector<Row> rows = input_rows(model);
  rows.push_back({"threads", std::to_string(model.session.threads())});
  rows.push_back({"kernels", std::string(model.session.instruction_set())});
  print_table("ll", rows);
  print("\n");
}

std::string gigaflops_per_second(double flops, double microseconds) {
  return flops > 0 && microseconds > 0 ? fmt::format("{:.1f}", flops / microseconds / 1e3) : "";
}

}  // namespace offramp::cli
