#include "offload/connections.h"

namespace offramp::offload {

void list_tensors(NodeInfo& node, const Step& step, const Program& program, const std::string& prefix) {
  for (const TensorId input : step.inputs) {
    if (input == kAbsent || program.tensors()[input].constant) continue;
    node.inputs.push_back(prefix + program.tensors()[input].name);
  }
  for (const TensorId output : step.outputs) {
    const ProgramTensor& tensor = program.tensors()[output];
    TensorInfo& info = node.outputs.emplace_back(TensorInfo{prefix + tensor.name, tensor.type.dtype});
    for (const Dim& size : tensor.type.shape) {
      info.shape.push_back(size.is_static() ? Dimension(size.value()) : size.symbol_name().value_or(to_string(size)));
    }
  }
}

void list_tensors(NodeInfo& node, const Units& units, size_t unit, const std::string& prefix) {
  Step whole{.inputs = units[unit].step().inputs, .outputs = units[unit].steps.back()->outputs};
  for (TensorId& input : whole.inputs) {
    while (const Step* shared = units.shared_step(input)) input = shared->inputs[0];
  }
  list_tensors(node, whole, units.program(), prefix);
}

}  // namespace offramp::offload
