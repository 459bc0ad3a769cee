#pragma once

#include "cpu/pipeline.h"
#include "runtime/plan.h"

namespace offramp {

using TensorFinder = std::function<const PlannedTensor&(TensorId)>;

/// A step, for the tensors that a plan has found. Its outputs are dense.
struct SizedStep {
  cpu::Signature signature;
  cpu::StepResults results;

  SizedStep(const Executable& executable, const cpu::LoweredStep& step, const TensorFinder& find);
};

/// The steps from `first` on that are best run as one. There may be none.
cpu::Pipeline find_pipeline(const Executable& executable, size_t first, const TensorFinder& find);

}  // namespace offramp
