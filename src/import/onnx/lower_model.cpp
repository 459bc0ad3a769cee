#include "import/onnx/lower_model.h"

#include "base/text.h"
#include "base/watch.h"
#include "import/names.h"
#include "import/onnx/lowerer.h"
#include "import/onnx/squeeze.h"

namespace offramp::onnx {
namespace {

/// A dynamic dimension's name, or "" where the exporter wrote only that it did not know.
std::string axis_name(const DimensionProto& dimension) {
  const bool placeholder = dimension.name.starts_with('?') || dimension.name == "None" || dimension.name == "-1";
  return placeholder ? "" : shortened(dimension.name);
}

/// An absent input has no sizes to agree with others, so those of an optional one go unnamed.
Dims input_shape(const ValueInfoProto& input) {
  require_supported(input.shape.has_value(), "it has no shape; its number of dimensions must be given");
  check_rank(input.shape->size());
  Dims shape;
  for (const DimensionProto& dimension : *input.shape) {
    const std::string name = input.optional ? "" : axis_name(dimension);
    const bool fixed = dimension.value && *dimension.value >= 0;
    shape.push_back(fixed ? *dimension.value : name.empty() ? Dim::unknown() : Dim::symbol(name));
  }
  return shape;
}

Port port_for(std::string_view name, const Form& form) {
  require_supported(!form.sequence || !is_packed(form.dtype), "it is a sequence of {}", to_string(form.dtype));
  return {std::string(name), form.sequence ? Port::Kind::sequence : Port::Kind::tensor, form.optional};
}

/// What the graph calls one of a port's tensors.
std::string tensor_name(const Port& port, size_t index) {
  return index == 0 ? port.name : fmt::format("{}#{}", port.name, index);
}

class Importer {
 public:
  Importer(const ModelProto& model, TensorLoader& tensors, const InputSizes& sizes, Model::Entry& entry)
      : proto_(model.graph),
        sizes_(sizes),
        entry_(entry),
        lowerer_(model, tensors, refusals_),
        target_{entry.graph},
        scope_{target_, nullptr, standard_opset(model.opsets)},
        unchecked_(entry.graph) {}

  void run() {
    require(!proto_.outputs.empty(), "the model has no outputs");
    scope_.define_initializers(proto_);
    for (const ValueInfoProto& input : proto_.inputs) {
      // Older models list their initializers among their inputs.
      if (scope_.names.contains(input.name) && scope_.names[input.name].initializer) continue;
      scope_.names[input.name] = {.refused = true};
      guard_value("input", input.name, [&] { scope_.names[input.name] = {add_input(input)}; });
    }
    const Bindings results = lowerer_.lower_graph(proto_, scope_);
    Value* condition = squeezes_hold(Emitter(entry_.graph), target_.measured);
    std::unordered_set<std::string_view> listed;
    for (size_t i = 0; i < results.size(); ++i) {
      const ValueInfoProto& output = proto_.outputs[i];
      if (results[i].refused || !listed.insert(output.name).second) continue;
      guard_value("output", output.name, [&] { add_output(output, results[i], condition); });
    }
    refusals_.throw_if_any();
  }

 private:
  void guard_value(std::string_view role, std::string_view name, const std::function<void()>& action) {
    stop_if_asked();
    const std::string place = fmt::format("{} {}", role, quote_if_needed(name));
    try {
      action();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) fail_in(place, error);
      refusals_.add_value(place, error.what());
    }
  }

  Item add_input(const ValueInfoProto& info) {
    const Form form = declared_form(info);
    const Port& port = entry_.inputs.emplace_back(port_for(info.name, form));
    std::vector<Type> types{
        {form.dtype, form.sequence ? Dims{Dim::unknown()} : with_sizes(input_shape(info), info.name, sizes_)}};
    if (form.sequence) types.push_back({DType::int64, {Dim::unknown(), kSequenceColumns}});
    if (form.optional) types.push_back({DType::boolean, {}});
    Values values;
    for (Type& type : types)
      values.push_back(entry_.graph.add_input(tensor_name(port, values.size()), std::move(type)));
    std::span<Value* const> rest = values;
    return unflatten(Emitter(entry_.graph), form, rest);
  }

  void add_output(const ValueInfoProto& info, const Binding& binding, Value* squeeze_condition) {
    require(binding.item || binding.initializer, "nothing gives it a value");
    const Item item = lowerer_.item_of(binding, scope_);
    Port& port = entry_.outputs.emplace_back(port_for(info.name, item.form));
    lowerer_.effort().spend(item.values.size());
    Values values = flatten(Emitter(entry_.graph), item, item.form);
    if (Value* unchecked = item.is_tensor() ? unchecked_.find(values.front()) : nullptr) {
      values.front() = unchecked;
      port.squeezed = true;
    }
    values.front() = with_squeeze_check(Emitter(entry_.graph), values.front(), squeeze_condition);
    for (size_t i = 0; i < values.size(); ++i) {
      GraphOutput output{tensor_name(port, i), values[i], {}};
      if (i == 0 && !item.form.sequence && info.shape && info.shape->size() == values[i]->rank()) {
        for (const DimensionProto& dimension : *info.shape) output.axis_names.push_back(axis_name(dimension));
      }
      entry_.graph.add_output(std::move(output));
    }
  }

  const GraphProto& proto_;
  const InputSizes& sizes_;
  Model::Entry& entry_;
  Refusals refusals_;
  Lowerer lowerer_;
  Target target_;
  Scope scope_;
  UncheckedOutputs unchecked_;
};

}  // namespace

Model lower_model(const ModelProto& model, TensorLoader& tensors, Folder folder, const InputSizes& sizes) {
  Model lowered;
  lowered.entries.push_back({std::string(kMainEntry), Graph(std::move(folder))});
  Importer(model, tensors, sizes, lowered.entries.front()).run();
  return lowered;
}

}  // namespace offramp::onnx
