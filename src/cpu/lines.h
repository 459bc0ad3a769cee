#pragma once

#include "cpu/lower.h"
#include "ops/geometry.h"

// A tensor's *lines* are its slices along axis 1, within one index of axis 0: an image's rows, or a sequence's steps.

namespace offramp::cpu {

struct LineRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// In bytes. Zero for an axis that the tensor lacks or broadcasts.
struct LineStrides {
  int64_t image = 0;
  int64_t line = 0;
};

LineStrides line_strides(const Slot& slot, int64_t rank);

/// How the lines of a step's output depend on those of its inputs.
struct LineRule {
  /// A window slides over input 0. Any other input's lines go one to one with the output's.
  int64_t input_lines = 0;
  int64_t extent = 1;
  int64_t stride = 1;
  ops::Margins margins;
  std::vector<LineStrides> inputs;

  /// The lines of an input that some of the output's read.
  LineRange reach(size_t input, LineRange lines) const;
  /// The padding that they meet.
  ops::Margins padding(LineRange lines) const;
};

/// What can be told without its shapes.
bool may_work_by_lines(const LoweredStep& step);

/// Nothing for a step that cannot be done a few lines at a time.
std::optional<LineRule> line_rule(const LoweredStep& step, const Signature& signature);

/// The kernel for some lines of one image, on one thread. Each tensor starts with the first line that it needs.
Kernel prepare_lines(const LoweredStep& step, const Signature& whole, const LineRule& rule, LineRange lines);

}  // namespace offramp::cpu
