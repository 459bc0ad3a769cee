#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/text.h"
#include "offramp/error.h"

namespace offramp {

/// A place in `Program::tensors`.
using TensorId = int32_t;
constexpr TensorId kAbsent = -1;

/// A constant has its value, and no other tensor has one.
struct ProgramTensor {
  std::string name;
  Type type;
  Tensor constant;
};

class Program;

struct Step {
  std::string name;
  Op op;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  /// The nodes of the model file that this step stands for.
  std::vector<std::string> sources;
  /// Of control flow.
  std::vector<std::shared_ptr<const Program>> bodies;
};

struct ProgramOutput {
  std::string name;
  TensorId tensor;
  /// For each axis, what the model calls it, or "". May be empty.
  std::vector<std::string> axis_names;
};

/// The linear form of a model, which knows no device. It is built up and then assembled, after which it cannot change.
/// Every mistake in building one throws `invalid_model`.
class Program {
 public:
  TensorId add_tensor(ProgramTensor tensor);
  void add_input(TensorId tensor);
  void add_step(Step step);
  void add_output(ProgramOutput output);
  /// Checks that each tensor is defined once, before its uses, and with the type that its step gives.
  void assemble();

  bool assembled() const { return assembled_; }
  const std::vector<ProgramTensor>& tensors() const { return tensors_; }
  /// In execution order.
  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<TensorId>& inputs() const { return inputs_; }
  const std::vector<TensorId>& constants() const { return constants_; }
  const std::vector<ProgramOutput>& outputs() const { return outputs_; }

  /// Null where there is none of that name.
  const ProgramTensor* find_tensor(std::string_view name) const;
  const Step* find_step(std::string_view name) const;

 private:
  void expect_open() const;
  void expect_tensor(TensorId tensor) const;

  std::vector<ProgramTensor> tensors_;
  std::vector<Step> steps_;
  std::vector<TensorId> inputs_;
  std::vector<TensorId> constants_;
  std::vector<ProgramOutput> outputs_;
  std::map<std::string, size_t, std::less<>> tensor_names_;
  std::map<std::string, size_t, std::less<>> step_names_;
  std::set<std::string> output_names_;
  Claim claim_;
  bool assembled_ = false;
};

/// How a message names a step: "node /conv1/Conv (conv)".
std::string describe_step(const Step& step);
/// Throws `error` again, with the name of the step, and as the fault of the inputs: the model has passed its checks.
[[noreturn]] void blame_step(const Step& step, const Error& error);
/// What comes before the names of the steps in one of its bodies, where they are listed with all others.
std::string body_prefix(const Step& step, size_t body);

/// The assembled Program of a graph. A step is named after its first output.
Program freeze(const Graph& graph);
/// An editable copy, which shares the constants.
Graph thaw(const Program& program);

/// The same program with each constant, in its bodies too, replaced by an equal one.
Program with_constants(const Program& program, const std::function<Tensor(const Tensor&)>& replace);

/// Whether `holds` for any step, of the program or of a body at any depth. It is given the one that the step is in.
bool any_step(const Program& program, bool (*holds)(const Program&, const Step&));

/// Those of its inputs, if none is dynamic.
std::optional<std::vector<Ints>> fixed_shapes(const Program& program);

std::string to_text(const Program& program, const TextOptions& options = {});

}  // namespace offramp
