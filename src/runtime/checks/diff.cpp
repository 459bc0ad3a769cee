#include "runtime/checks/diff.h"

#include "base/error.h"
#include "base/log.h"
#include "export/onnx.h"
#include "offload/kinds.h"
#include "offload/place.h"
#include "offload/reason.h"
#include "offload/specialise.h"
#include "runtime/checks/survey.h"

namespace offramp::checks {
namespace {

Tensors copies_of(Tensors tensors) {
  for (auto& [id, tensor] : tensors) tensor = tensor.clone();
  return tensors;
}

/// A region, at the one of its calls where the device was furthest off. A loop makes many.
struct Subject {
  Subject(const offload::Region& region, Machine& machine)
      : standard(region, machine.policy.tolerance), on_cpu(*region.members().units, region.members().places, machine) {}

  Standard standard;
  CpuPiece on_cpu;
  size_t call = 0;
  double error = -1;
  /// What the CPU gives it, and what the devices do.
  Tensors inputs;
  std::optional<Tensors> drifted;
};

using Subjects = std::map<const offload::Region*, Subject>;

/// Infinite where the device cannot run it.
double error_on(const offload::Region& region, const Subject& subject, const Tensors& inputs, const Tensors& expected) {
  try {
    DeviceCall call(*region.members().units, region.graph(), inputs);
    return call.fits() ? largest_distance(call.run(), expected, subject.standard) : INFINITY;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::device) throw;
    log_message(LogLevel::warning,
                fmt::format("{} failed to run a region: {}", region.nodes().front().device, error.what()));
    return INFINITY;
  }
}

/// Goes on with the CPU's answers, and tries each device beside them.
class OnCpu final : public offload::Watcher {
 public:
  OnCpu(Subjects& subjects, Machine& machine) : subjects_(subjects), machine_(machine) {}

  void run(const offload::Region& region, const cpu::Call& call, std::vector<DeviceEvent>*) override {
    Subject& subject = subjects_.try_emplace(&region, region, machine_).first->second;
    const Tensors inputs = views_of(*region.members().units, region.graph().inputs, call.inputs);
    const Tensors expected = subject.on_cpu.run(inputs);
    const size_t number = calls_[&region]++;
    if (const double error = error_on(region, subject, inputs, expected); error > subject.error) {
      subject.call = number;
      subject.error = error;
      subject.inputs = copies_of(inputs);
    }
    copy_to(expected, region.graph().outputs, call.outputs);
  }

 private:
  Subjects& subjects_;
  Machine& machine_;
  std::map<const offload::Region*, size_t> calls_;
};

/// Goes on with the devices' answers, as a run does. So a region that fails gives the CPU's.
class OnDevices final : public offload::Watcher {
 public:
  OnDevices(Subjects& subjects, Machine& machine) : subjects_(subjects), machine_(machine) {}

  void run(const offload::Region& region, const cpu::Call& call, std::vector<DeviceEvent>*) override {
    const auto& [units, members] = region.members();
    const Tensors inputs = views_of(*units, region.graph().inputs, call.inputs);
    const auto subject = subjects_.find(&region);
    if (subject != subjects_.end() && subject->second.call == calls_[&region]++)
      subject->second.drifted = copies_of(inputs);
    try {
      region.run(call, nullptr);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::device) throw;
      copy_to(CpuPiece(*units, members, machine_).run(inputs), region.graph().outputs, call.outputs);
    }
  }

 private:
  Subjects& subjects_;
  Machine& machine_;
  std::map<const offload::Region*, size_t> calls_;
};

/// The units' program as a stranger would want it: with plain names, and its steps' sources in the model.
Program presentable(const Program& program, const offload::Units& units) {
  Program result;
  for (TensorId id = 0; id < program.tensors().size(); ++id) {
    ProgramTensor tensor = program.tensors()[id];
    const size_t input = std::ranges::find(program.inputs(), id) - program.inputs().begin();
    if (input < program.inputs().size()) tensor.name = fmt::format("input_{}", input);
    result.add_tensor(std::move(tensor));
  }
  for (const TensorId input : program.inputs()) result.add_input(input);
  for (Step step : program.steps()) {
    const bool is_main = !offload::is_quantisation(step.op);
    const Step* original = step.sources.empty() ? nullptr : units.program().find_step(step.sources.front());
    step.sources = original && (is_main || offload::is_quantisation(original->op)) ? original->sources
                                                                                   : std::vector<std::string>();
    result.add_step(std::move(step));
  }
  for (const ProgramOutput& output : program.outputs()) {
    result.add_output({fmt::format("output_{}", result.outputs().size()), output.tensor, {}});
  }
  result.assemble();
  return result;
}

Reproducer make_reproducer(const offload::Region& region, const Finding& finding, const Tensors& reference,
                           Machine& machine) {
  const auto& [units, members] = region.members();
  const Places run(members.begin() + finding.begin, members.begin() + finding.end);
  CpuPiece piece(*units, run, machine);
  const Program program = presentable(piece.program(), *units);
  const std::string model = to_onnx(program);
  const std::span bytes = std::as_bytes(std::span(model));
  Reproducer reproducer{{bytes.begin(), bytes.end()}};
  for (const Tensor& input : piece.arguments(reference)) {
    reproducer.inputs.push_back({program.tensors()[program.inputs()[reproducer.inputs.size()]].name, input});
  }
  const auto named = [&](const Tensors& results) {
    std::vector<NamedTensor> tensors(piece.outputs().size());
    for (size_t i = 0; i < tensors.size(); ++i)
      tensors[i] = {program.outputs()[i].name, results.at(piece.outputs()[i])};
    return tensors;
  };
  reproducer.expected = named(piece.run(reference));
  const std::optional<offload::DeviceGraph> graph = compile_pieces(region.compiled().device, *units, {run}).front();
  if (!graph || finding.failed) return reproducer;
  if (DeviceCall call(*units, *graph, reference); call.fits()) reproducer.found = named(call.run());
  return reproducer;
}

void add_region(const offload::Region& region, const Subject& subject, Machine& machine, Diff& diff) {
  Survey survey(region, subject.standard, machine, true);
  std::vector<Finding> findings = survey.examine(subject.inputs, subject.error);
  survey.accumulate(subject.drifted.value_or(subject.inputs), findings);
  for (const Finding& finding : findings) {
    diff.nodes.push_back(finding.node);
    if (diff.first_bad || !finding.is_bad()) continue;
    diff.first_bad = diff.nodes.size() - 1;
    try {
      diff.reproducer = make_reproducer(region, finding, survey.reference(), machine);
    } catch (const Error& error) {
      log_message(LogLevel::warning, fmt::format("the first bad node cannot be made a model: {}", error.what()));
    }
  }
}

}  // namespace

Diff diff(const std::string& entry, const Program& program, const std::vector<Tensor>& inputs, Machine& machine) {
  if (!machine.delegates)
    fail(ErrorCode::invalid_input, "no delegate is given, so there is nothing to compare with the CPU");
  if (const std::string absence = machine.delegates->absence(); !absence.empty()) {
    fail(ErrorCode::device, "no delegate can be used: {}", absence);
  }
  std::vector<Ints> shapes(inputs.size());
  std::ranges::transform(inputs, shapes.begin(), &Tensor::shape);
  const offload::Request request{.entry = entry, .program = offload::specialise(program, shapes), .keeps_units = true};
  offload::Placement placement = std::move(offload::Placer(*machine.delegates).place({request}).front());
  // Each run has an executor of its own, so that seeded random ops draw the same in both.
  const auto run = [&](offload::Watcher&& watcher) {
    return Executor(placement.program, machine.kernels, machine.pool, {placement.regions})
        .run(inputs, {.watcher = &watcher});
  };
  Subjects subjects;
  const std::vector<Tensor> expected = run(OnCpu(subjects, machine));
  std::vector<Tensor> found;
  try {
    found = run(OnDevices(subjects, machine));
  } catch (const Error& error) {
    log_message(LogLevel::warning,
                fmt::format("with the devices' answers, the run fails: {}", offload::as_reason(error)));
  }

  Diff diff;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (expected[i].dtype() == DType::complex64) continue;
    const Meaning meaning{.discrete =
                              !is_float(expected[i].dtype()) && !offload::can_be_quantised(expected[i].dtype())};
    diff.outputs.push_back(
        {program.outputs()[i].name, found.empty() ? INFINITY : distance(found[i], expected[i], meaning)});
  }
  for (const auto& region : placement.regions) {
    if (subjects.contains(region.get())) add_region(*region, subjects.at(region.get()), machine, diff);
  }
  return diff;
}

}  // namespace offramp::checks
