#include "export/onnx.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "export/forms.h"
#include "graph/build.h"
#include "program/quantised.h"

namespace offramp {
namespace {

using exporter::Builder;
using exporter::Names;

bool is_conversion(const Step& step) {
  return std::holds_alternative<ops::Quantize>(step.op) || std::holds_alternative<ops::Dequantize>(step.op);
}

/// Whether the opset has this type for the tensors of this step.
bool can_hold(const Step& step, const ProgramTensor& tensor) {
  const DType dtype = tensor.type.dtype;
  if (!is_packed(dtype) && !is_tiny_float(dtype)) return true;
  if (bit_width(dtype) == 2) return tensor.constant && std::holds_alternative<ops::Dequantize>(step.op);
  if (dtype == DType::float4_e2m1fn || dtype == DType::float8_e8m0fnu) return false;
  return is_conversion(step) || std::ranges::count(Names{"cast", "pad", "reshape", "transpose"}, op_name(step.op)) > 0;
}

void check_writable(const Step& step, const Program& program) {
  for (const std::vector<TensorId>* ids : {&step.inputs, &step.outputs}) {
    for (size_t i = 0; i < ids->size(); ++i) {
      if ((*ids)[i] == kAbsent) continue;
      const ProgramTensor& tensor = program.tensors()[(*ids)[i]];
      require_supported(ids == &step.outputs || tensor.constant || !is_parameter(step.op, i),
                        "its parameters are not known before the run");
      require_supported(to_static(tensor.type.shape).has_value(), "its shapes are not known before the run");
      require_supported(can_hold(step, tensor), "opset 21 does not have it for {}", to_string(tensor.type.dtype));
    }
  }
}

/// The steps with an image form, and the quantisation around them: converters see a quantised op only where no
/// Transpose lies between it and its DequantizeLinear or QuantizeLinear.
std::set<const Step*> find_channels_first(const Program& program) {
  const auto has_any_layout = [&](const Step* step) {
    return std::all_of(step->inputs.begin() + 1, step->inputs.end(),
                       [&](TensorId id) { return id == kAbsent || product(program.tensors()[id].type.shape) == 1; });
  };
  const QuantisedGroups groups(program);
  std::map<TensorId, const Step*> dequantisers;
  std::set<const Step*> found;
  for (const Step& step : program.steps()) {
    if (std::holds_alternative<ops::Dequantize>(step.op) && has_any_layout(&step))
      dequantisers[step.outputs[0]] = &step;
    if (!exporter::has_image_form(step, program)) continue;
    found.insert(&step);
    if (dequantisers.contains(step.inputs[0])) found.insert(dequantisers[step.inputs[0]]);
    const std::vector<const Step*> tail = groups.around(step).tail;
    if (std::ranges::all_of(tail, has_any_layout)) found.insert(tail.begin(), tail.end());
  }
  return found;
}

class Exporter {
 public:
  explicit Exporter(const Program& program) : program_(program), values_(program.tensors().size()) {}

  std::string run() {
    for (const Step& step : program_.steps()) blaming(step, [&] { check_writable(step, program_); });
    declare_ports();
    for (const TensorId id : program_.constants()) {
      values_[id].plain = draft_.add_constant(tensor(id).name, tensor(id).constant);
    }
    const std::set<const Step*> channels_first = find_channels_first(program_);
    const std::map<const Step*, std::string> names = name_steps();
    for (const Step& step : program_.steps()) {
      blaming(step, [&] { write(step, names.at(&step), channels_first.contains(&step)); });
    }
    name_outputs();
    drop_unread_constants();
    return write_onnx(draft_.model);
  }

 private:
  /// What the model calls a tensor in each layout that it has been needed in.
  struct Layouts {
    std::string plain;
    std::string channels_first;
  };

  const ProgramTensor& tensor(TensorId id) const { return program_.tensors()[id]; }

  static void blaming(const Step& step, const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      fail(error.code(), "{} cannot be written as ONNX: {}", describe_step(step), error.what());
    }
  }

  TensorInfo port(const std::string& name, TensorId id) const {
    const std::optional<Ints> shape = to_static(tensor(id).type.shape);
    require_supported(shape.has_value(), "the shape of {} is not known before the run", quote_if_needed(name));
    return {name, tensor(id).type.dtype, {shape->begin(), shape->end()}};
  }

  void declare_ports() {
    for (const TensorId id : program_.inputs()) {
      values_[id].plain = draft_.values.claim(tensor(id).name);
      draft_.model.inputs.push_back(port(tensor(id).name, id));
    }
    for (const ProgramOutput& output : program_.outputs()) {
      require_supported(values_[output.tensor].plain == output.name || draft_.values.claim(output.name) == output.name,
                        "two tensors are called {}, which ONNX does not allow", quote_if_needed(output.name));
      draft_.model.outputs.emplace_back(port(output.name, output.tensor));
    }
  }

  /// A quantised op shares its source with the conversions around it, and has the first claim to the name.
  std::map<const Step*, std::string> name_steps() {
    std::map<const Step*, std::string> names;
    for (const bool conversions : {false, true}) {
      for (const Step& step : program_.steps()) {
        if (is_conversion(step) != conversions) continue;
        names[&step] = draft_.nodes.claim(step.sources.empty() ? step.name : step.sources.front());
      }
    }
    return names;
  }

  std::string value(TensorId id, bool channels_first) {
    if (id == kAbsent) return "";
    std::string& wanted = channels_first ? values_[id].channels_first : values_[id].plain;
    if (!wanted.empty()) return wanted;
    const std::string& other = channels_first ? values_[id].plain : values_[id].channels_first;
    const int64_t rank = tensor(id).type.rank();
    const Ints order = channels_first ? build::channels_first_order(rank) : build::channels_last_order(rank);
    const std::string name = draft_.nodes.claim(tensor(id).name + "/Transpose");
    return wanted = draft_.add_node(name, "Transpose", {other}, {{"perm", order}}).front();
  }

  void write(const Step& step, const std::string& name, bool channels_first) {
    Names inputs(step.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = value(step.inputs[i], channels_first && i == 0);
    const Builder builder(draft_, program_, step, name, std::move(inputs));
    const Names results = std::visit([&](const auto& op) { return Names{exporter::form(op, builder)}; }, step.op);
    for (size_t i = 0; i < results.size(); ++i) {
      Layouts& result = values_[step.outputs[i]];
      (channels_first ? result.channels_first : result.plain) = results[i];
    }
  }

  /// A step's result takes the name of its first output. What has a name already is copied.
  void name_outputs() {
    std::set<TensorId> named(program_.inputs().begin(), program_.inputs().end());
    named.insert(program_.constants().begin(), program_.constants().end());
    for (const ProgramOutput& output : program_.outputs()) {
      const std::string old_name = value(output.tensor, false);
      if (named.insert(output.tensor).second) {
        for (exporter::OnnxNode& node : draft_.model.nodes) {
          std::ranges::replace(node.inputs, old_name, output.name);
          std::ranges::replace(node.outputs, old_name, output.name);
        }
        values_[output.tensor].plain = output.name;
      } else if (old_name != output.name) {
        const std::string name = draft_.nodes.claim(output.name + "/Identity");
        draft_.model.nodes.push_back({"Identity", {old_name}, {output.name}, {}, name});
      }
    }
  }

  /// Forms write some constants anew, in the shape or type that ONNX wants.
  void drop_unread_constants() {
    std::set<std::string> read;
    for (const exporter::OnnxNode& node : draft_.model.nodes) read.insert(node.inputs.begin(), node.inputs.end());
    std::erase_if(draft_.model.initializers,
                  [&](const NamedTensor& constant) { return !read.contains(constant.name); });
  }

  const Program& program_;
  exporter::Draft draft_;
  std::vector<Layouts> values_;
};

}  // namespace

std::string to_onnx(const Program& program) { return Exporter(program).run(); }

}  // namespace offramp
