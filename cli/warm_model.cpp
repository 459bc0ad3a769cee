#include "warm_model.h"

#include "inputs.h"
#include "model.h"
#include "print.h"
#include "stopwatch.h"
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
  WarmModel model{std::move(session), run_options(options)};
  const auto first_run = [&](const Inputs& inputs) {
    model.options.warm_up = !inputs.made_up.empty();
    const Stopwatch running;
    model.session.run(inputs.tensors, model.options);
    model.first_run_milliseconds = running.milliseconds();
  };
  model.inputs = try_inputs(model.session, options, first_run).tensors;
  if (model.options.warm_up && verifies(options)) model.caveat = "only on made-up inputs; give real ones with -i";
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

}  // namespace offramp::cli
