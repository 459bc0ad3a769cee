#include "support/run_op.h"

#include "base/memory.h"
#include "cpu/evaluate.h"
#include "cpu/lower.h"
#include "cpu/prepare.h"
#include "support/tensors.h"

namespace offramp::test {
namespace {

cpu::Signature make_signature(const Op& op, const std::vector<Tensor>& inputs, const cpu::Epilogue& epilogue,
                              const kernels::Table& table, int threads, bool constants, cpu::Memo& memo) {
  std::vector<Operand> operands;
  std::vector<const Operand*> pointers;
  operands.reserve(inputs.size());
  cpu::Signature signature{{}, {}, table, threads, memo};
  for (size_t i = 0; i < inputs.size(); ++i) {
    pointers.push_back(inputs[i] ? &operands.emplace_back(constant_operand(inputs[i])) : nullptr);
    signature.inputs.push_back(cpu::to_slot(pointers.back(), constants));
    if (!constants && !is_parameter(op, i)) signature.inputs.back().value = {};
  }
  if (epilogue.residual) pointers.resize(cpu::kResidualInput);
  for (const Operand& output : infer(op, pointers)) signature.outputs.push_back(cpu::to_slot(&output, false));
  return signature;
}

/// All ones, which is NaN as a float, so that what a kernel leaves unset shows.
Tensor poisoned(DType dtype, const Ints& shape) {
  Tensor tensor(dtype, shape);
  std::memset(tensor.mutable_data(), 0xff, tensor.byte_size());
  return tensor;
}

std::vector<Tensor> run_guarded(const cpu::Kernel& kernel, const cpu::Signature& signature,
                                const std::vector<Tensor>& inputs, std::optional<size_t> overwritten) {
  static cpu::ThreadPool one(1);
  static cpu::ThreadPool three(3);
  std::vector<Tensor> held;
  std::vector<Tensor> outputs;
  std::vector<const void*> sources;
  std::vector<void*> targets;
  sources.reserve(inputs.size());
  for (const Tensor& input : inputs)
    sources.push_back(held.emplace_back(input ? GuardedTensor(input).tensor() : input).data());
  for (const cpu::Slot& slot : signature.outputs) {
    if (kernel.view_offset) {
      return {Tensor::view(slot.dtype, slot.shape, static_cast<const char*>(sources[0]) + *kernel.view_offset).clone()};
    }
    const Tensor memory =
        overwritten && outputs.empty() ? held[*overwritten] : GuardedTensor(poisoned(slot.dtype, slot.shape)).tensor();
    outputs.push_back(Tensor::view(slot.dtype, slot.shape, memory.data(), std::make_shared<Tensor>(memory)));
    targets.push_back(const_cast<void*>(memory.data()));
  }
  const GuardedTensor scratch(
      poisoned(DType::uint8, {round_up(static_cast<int64_t>(kernel.scratch_bytes), kAlignment)}));
  kernel.run({sources.data(), targets.data(), scratch.data<std::byte>(), signature.threads == 1 ? one : three});
  return outputs;
}

}  // namespace

std::vector<Tensor> run_op(const Op& op, const std::vector<Tensor>& inputs, const cpu::Epilogue& epilogue) {
  std::vector<Tensor> first;
  for (const kernels::Table& table : kernels::supported_tables()) {
    for (const bool constants : {false, true}) {
      std::vector<Tensor> alone;
      for (const int threads : {1, 3}) {
        cpu::Memo memo;
        const cpu::Signature signature = make_signature(op, inputs, epilogue, table, threads, constants, memo);
        const cpu::Kernel kernel = cpu::prepare_op(op, epilogue, signature);
        SCOPED_TRACE(kernel.name + " on " + std::string(table.name) + ", threads: " + std::to_string(threads));
        const std::vector<Tensor> outputs = run_guarded(kernel, signature, inputs, std::nullopt);
        if (first.empty()) first = outputs;
        if (alone.empty()) alone = outputs;
        for (size_t i = 0; i < outputs.size(); ++i) {
          EXPECT_TRUE(close(outputs[i], first[i]));
          EXPECT_TRUE(identical(outputs[i], alone[i])) << "the number of threads changes the result";
        }
        for (const size_t input : kernel.may_overwrite) {
          EXPECT_TRUE(identical(run_guarded(kernel, signature, inputs, input)[0], alone[0])) << "over input " << input;
        }
      }
    }
  }
  return first;
}

LoweredRun run_lowered(const Program& program, const std::vector<Tensor>& inputs, const kernels::Table& table,
                       int threads) {
  std::vector<Tensor> values(program.tensors().size());
  for (const TensorId id : program.constants()) values[id] = program.tensors()[id].constant;
  for (size_t i = 0; i < inputs.size(); ++i) values[program.inputs()[i]] = inputs[i];
  LoweredRun run;
  for (const cpu::LoweredStep& step : cpu::lower(program, table)) {
    std::vector<Tensor> given(step.inputs.size());
    std::vector<Operand> operands(given.size());
    std::vector<const Operand*> pointers(given.size());
    cpu::Signature signature{{}, {}, table, threads, *step.memo};
    for (size_t i = 0; i < given.size(); ++i) {
      const TensorId id = step.inputs[i];
      if (id != kAbsent) pointers[i] = &(operands[i] = constant_operand(given[i] = values[id]));
      signature.inputs.push_back(cpu::to_slot(pointers[i], id != kAbsent && program.tensors()[id].constant));
    }
    signature.outputs = {cpu::to_slot(&cpu::infer_step(step, pointers).outputs[0], false)};
    Tensor& result = values[step.outputs[0]] = step.result;
    if (result) continue;
    cpu::add_own_constants(step, signature);
    const cpu::Kernel kernel = cpu::prepare_step(step, signature);
    result = run_guarded(kernel, signature, given, std::nullopt)[0];
    for (const size_t input : kernel.may_overwrite) {
      EXPECT_TRUE(identical(run_guarded(kernel, signature, given, input)[0], result)) << "over input " << input;
    }
    run.kernels.push_back(kernel.name);
  }
  for (const ProgramOutput& output : program.outputs()) run.outputs.push_back(values[output.tensor]);
  return run;
}

std::vector<Tensor> run_unfused(const Program& program, const std::vector<Tensor>& inputs) {
  std::map<TensorId, Tensor> values{{kAbsent, {}}};
  for (const TensorId id : program.constants()) values[id] = program.tensors()[id].constant;
  for (size_t i = 0; i < inputs.size(); ++i) values[program.inputs()[i]] = inputs[i];
  for (const Step& step : program.steps()) {
    std::vector<Tensor> given(step.inputs.size());
    std::ranges::transform(step.inputs, given.begin(), [&](TensorId id) { return values[id]; });
    values[step.outputs[0]] = cpu::evaluate(step.op, given);
  }
  std::vector<Tensor> outputs;
  for (const ProgramOutput& output : program.outputs()) outputs.push_back(values[output.tensor]);
  return outputs;
}

std::string kernel_name(const Op& op, const std::vector<Tensor>& inputs) {
  cpu::Memo memo;
  return cpu::prepare_op(op, {}, make_signature(op, inputs, {}, kernels::chosen_table(), 1, true, memo)).name;
}

}  // namespace offramp::test
