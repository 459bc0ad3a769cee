#pragma once

#include <string>
#include <vector>

#include "json.h"
#include "offramp/session.h"
#include "options.h"
#include "print.h"

namespace offramp::cli {

/// A model that has run once, on inputs that are given or made up: where `bench` and `profile` start.
struct WarmModel {
  Session session;
  RunOptions options;
  std::vector<NamedTensor> inputs{};
  double open_milliseconds = 0;
  double first_run_milliseconds = 0;
  /// What its check against the CPU is worth, where that was on made-up inputs.
  std::string caveat{};
};

WarmModel warm_up(const Options& options);
/// Of a model that is open already.
WarmModel warm_up(Session session, const Options& options);

/// The inputs' types, and any caveat.
std::vector<Row> input_rows(const WarmModel& model);

/// What the times depend on: the inputs' shapes, the threads and the instruction set.
Json describe_conditions(const WarmModel& model);
void print_conditions(const WarmModel& model);

}  // namespace offramp::cli
