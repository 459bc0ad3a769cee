#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "base/error.h"
#include "cpu/thread_pool.h"
#include "kernels/table.h"
#include "offload/kinds.h"
#include "runtime/checks/accuracy.h"
#include "runtime/executor.h"
#include "runtime/op_suite/op_suite.h"

namespace offramp::op_suite {
namespace {

/// Whether each element of its result is one of its inputs', or is as exact in 16 bits as those are.
bool rounds_nothing(const Step& step) {
  if (const auto* resize = std::get_if<ops::Resize>(&step.op)) return resize->mode == ops::Resize::Mode::nearest;
  return offload::is_named(
      step.op, {"reshape", "expand", "transpose", "concat", "slice", "pad", "gather", "gather_elements", "select",
                "gather_nd", "cast", "floor", "ceil", "round", "sign", "max_pool"});
}

struct Tolerance {
  /// Of the error's norm, over the result's.
  double overall = 0;
  /// Of any one element.
  double element = 0;
};

Tolerance tolerance_for(const Program& program, const Tensor& expected, bool half_precision) {
  const double relative = half_precision ? 1e-2 : 1e-4;
  if (std::holds_alternative<ops::Quantize>(program.steps().back().op)) {
    // One step for the rounding, and what the floats before it may be off by, if they fill the range.
    return {INFINITY, 1 + std::floor(std::ldexp(relative, bit_width(expected.dtype()) - 1))};
  }
  if (!is_float(expected.dtype()) || std::ranges::all_of(program.steps(), rounds_nothing)) return {};
  return {relative, 2 * relative * checks::largest_magnitude(expected)};
}

OpTest compare_output(const Tensor& found, const Tensor& expected, const Tolerance& tolerance) {
  OpTest result;
  if (!found || type_of(found) != type_of(expected)) {
    result.reason = fmt::format("it gave {}; expected {}", found ? to_string(type_of(found)) : "nothing",
                                to_string(type_of(expected)));
    return result;
  }
  result.error = checks::distance(found, expected, {.by_element = false});
  const checks::Worst worst = checks::find_worst(found, expected, {});
  if (worst.apart > tolerance.element || *result.error > tolerance.overall) {
    result.reason = fmt::format("a wrong answer: element {} of {} is {:.7g}; expected {:.7g}", worst.place,
                                to_string(type_of(expected)), worst.found, worst.expected);
  }
  return result;
}

}  // namespace

std::vector<Tensor> run_on_cpu(const Sample& sample) {
  cpu::ThreadPool pool(1);
  return Executor(sample.program, kernels::chosen_table(), pool).run(sample.inputs);
}

OpTest judge(const Sample& sample, const std::vector<Tensor>& outputs, bool half_precision) {
  const std::vector<Tensor> expected = run_on_cpu(sample);
  OpTest result;
  for (size_t i = 0; i < expected.size(); ++i) {
    OpTest one = compare_output(i < outputs.size() ? outputs[i] : Tensor(), expected[i],
                                tolerance_for(sample.program, expected[i], half_precision));
    result.error = std::max(result.error, one.error);
    if (result.reason.empty()) result.reason = std::move(one.reason);
  }
  result.outcome = result.reason.empty() ? OpTest::Outcome::passed : OpTest::Outcome::failed;
  return result;
}

}  // namespace offramp::op_suite
