#pragma once

#include <list>
#include <mutex>

#include "runtime/frame.h"

namespace offramp {

/// Runs a Program, for any number of callers at once. It keeps a Frame for each.
class Executor {
 public:
  /// Plans at once for a program whose input shapes are fixed, which also packs its weights.
  Executor(Program program, const kernels::Table& kernels, cpu::ThreadPool& pool, const Links& links = {});

  const Executable& executable() const { return executable_; }

  /// `inputs` are aligned, in the program's order, and fit its types.
  /// An output that fits its destination is a view of that.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const RunControl& control = {},
                          StepCosts* costs = nullptr);

  /// Frees what it keeps only to be quicker. Says whether there was any.
  bool shed(Shedding shedding);

 private:
  struct Caller {
    explicit Caller(const Executable& executable) : frame(executable) {}

    Frame frame;
    std::vector<View> inputs;
  };

  const Executable executable_;
  cpu::ThreadPool& pool_;
  std::mutex mutex_;
  std::list<Caller> idle_;
};

}  // namespace offramp
