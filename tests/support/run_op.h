#pragma once

#include "cpu/epilogue.h"
#include "kernels/table.h"
#include "program/program.h"

namespace offramp::test {

/// Runs one op on every instruction set that the processor has, with one thread and with three, on guarded memory,
/// with its inputs as constants and not, and in place wherever the kernel allows. Fails the test unless the thread
/// counts give the same bits and all the rest is `close`. An empty Tensor is an absent input.
std::vector<Tensor> run_op(const Op& op, const std::vector<Tensor>& inputs, const cpu::Epilogue& epilogue = {});

struct LoweredRun {
  std::vector<Tensor> outputs;
  std::vector<std::string> kernels;
};

/// Lowers a Program whose steps have one output each, and runs it on guarded memory with one thread or three.
LoweredRun run_lowered(const Program& program, const std::vector<Tensor>& inputs, const kernels::Table& table,
                       int threads);

/// Each step by itself, as its op defines it.
std::vector<Tensor> run_unfused(const Program& program, const std::vector<Tensor>& inputs);

/// The kernel that the op gets for these inputs, as constants.
std::string kernel_name(const Op& op, const std::vector<Tensor>& inputs);

}  // namespace offramp::test
