#include "runtime/interface.h"

#include <algorithm>

#include "base/elements.h"
#include "base/error.h"
#include "base/text.h"
#include "base/watch.h"
#include "runtime/port_info.h"
#include "runtime/sequences.h"
#include "runtime/state.h"

namespace offramp {
namespace {

bool is_variable(const Port& port) { return port.kind == Port::Kind::variable; }

bool is_called(const auto& port, const std::string& name) {
  return port.name == name || (!name.empty() && port.alias == name);
}

/// The port of that name or, failing that, of that alias.
template <class Ports>
auto find_port(Ports& ports, const std::string& name) {
  const auto found = std::ranges::find_if(ports, [&](const auto& port) { return port.name == name; });
  if (found != ports.end()) return found;
  return std::ranges::find_if(ports, [&](const auto& port) { return is_called(port, name); });
}

/// The place among the program's inputs or outputs at which `port` starts.
size_t first_tensor(const std::vector<Port>& ports, const Port& port) {
  size_t index = 0;
  for (const Port* other = ports.data(); other != &port; ++other) index += other->tensor_count();
  return index;
}

bool fits(const Tensor& tensor, const Type& type) {
  return tensor.dtype() == type.dtype && std::ranges::equal(type.shape, tensor.shape(), may_equal);
}

bool is_present(const NamedTensor* given) { return given && (given->tensor || given->sequence); }

void append_input(std::vector<Tensor>& tensors, const TensorInfo& info, const Type& type, const NamedTensor* given) {
  const auto misfit = [&](const std::string& found) {
    fail(ErrorCode::invalid_input, "the input {} is {}; expected {}", quote_if_needed(info.name), found,
         type_text(info));
  };
  const bool present = is_present(given);
  if (present && given->tensor && (info.sequence || !fits(given->tensor, type))) {
    misfit(to_string(type_of(given->tensor)));
  }
  if (present && given->sequence && !info.sequence) misfit("a sequence");
  if (info.sequence) {
    PackedSequence packed = pack_sequence(info, present ? *given->sequence : std::vector<Tensor>());
    tensors.push_back(std::move(packed.elements));
    tensors.push_back(std::move(packed.table));
  } else {
    tensors.push_back(present ? aligned(given->tensor) : zeros(type));
  }
  if (info.optional) tensors.push_back(tensor_from_ints(DType::boolean, {}, {present}));
}

}  // namespace

Interface::Interface(std::string name, const Program& program, std::vector<Port> inputs, std::vector<Port> outputs,
                     const std::vector<Feedback>& state)
    : program_(program), inputs_(std::move(inputs)), outputs_(std::move(outputs)), entry_{std::move(name)} {
  for (size_t index = 0; index < program.inputs().size(); ++index) {
    const Dims& shape = input(index).type.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const auto symbol = shape[axis].symbol_name()) symbols_[*symbol].push_back({index, axis});
    }
  }
  describe();
  constexpr size_t kMostState = 4096;
  if (state.size() > kMostState)
    fail(ErrorCode::limit, "it feeds {} outputs back; the most is {}", state.size(), kMostState);
  for (const Feedback& link : state) require(connect(link), "its state names an output that it lacks");
  if (!state.empty()) describe();
}

void Interface::describe() {
  entry_.inputs.clear();
  entry_.outputs.clear();
  size_t index = 0;
  for (const Port& port : inputs_) {
    if (!is_variable(port)) entry_.inputs.push_back(describe_port(port, input(index).type));
    index += port.tensor_count();
  }
  input_places_.clear();
  for (const auto name : {&TensorInfo::name, &TensorInfo::alias}) {
    for (size_t i = 0; i < entry_.inputs.size(); ++i) {
      if (!(entry_.inputs[i].*name).empty()) input_places_.emplace(entry_.inputs[i].*name, i);
    }
  }
  index = 0;
  for (const Port& port : outputs_) {
    const ProgramOutput& output = program_.outputs()[index];
    const Type& type = program_.tensors()[output.tensor].type;
    if (!is_variable(port)) entry_.outputs.push_back(describe_port(port, type, output.axis_names));
    index += port.tensor_count();
  }
}

bool Interface::has_variables() const {
  return inputs_.size() != entry_.inputs.size() || outputs_.size() != entry_.outputs.size();
}

bool Interface::feed_back(const Feedback& link) {
  const bool has_output = connect(link);
  describe();
  return has_output;
}

bool Interface::connect(const Feedback& link) {
  stop_if_asked();
  const std::string& output = link.output;
  const std::string& input = link.input;
  // A compiled model may have it already.
  const auto known = std::ranges::find(state_, output, &Feedback::output);
  if (known != state_.end() && known->input == input) return true;
  const auto source = find_port(outputs_, output);
  if (source == outputs_.end() || is_variable(*source)) return false;
  const auto target = find_port(inputs_, input);
  if (target == inputs_.end() || is_variable(*target)) {
    fail(ErrorCode::invalid_input, "state names the input {}, which is unknown or taken; the model has {}",
         quote_if_needed(input), list_text(entry_.inputs));
  }
  const size_t index = first_tensor(inputs_, *target);
  const Type& before = this->input(index).type;
  const Type& after = program_.tensors()[program_.outputs()[first_tensor(outputs_, *source)].tensor].type;
  if (source->tensor_count() > 1 || target->tensor_count() > 1) {
    fail(ErrorCode::invalid_input, "state names {}, which is a sequence or optional; expected a tensor",
         quote_if_needed(source->tensor_count() > 1 ? output : input));
  }
  if (before.dtype != after.dtype || !std::ranges::equal(before.shape, after.shape, may_equal)) {
    fail(ErrorCode::invalid_input, "state feeds the output {}, which is {}, to the input {}, which is {}",
         quote_if_needed(output), to_string(after), quote_if_needed(input), to_string(before));
  }
  state_.push_back({output, input, link.variable.empty() ? target->name : link.variable});
  first_shapes_[index] = first_shape(before.shape, after.shape);
  *source = *target = {state_.back().variable, Port::Kind::variable};
  return true;
}

std::vector<const NamedTensor*> Interface::match(const std::vector<NamedTensor>& given) const {
  const std::vector<TensorInfo>& expected = entry_.inputs;
  std::vector<const NamedTensor*> matched(expected.size());
  for (const NamedTensor& item : given) {
    const auto place = input_places_.find(item.name);
    if (place == input_places_.end()) {
      const bool kept =
          find_port(inputs_, item.name) != inputs_.end() || std::ranges::count(state_, item.name, &Feedback::input) > 0;
      fail(ErrorCode::invalid_input, "the model has no input {}{}; it expects {}", quote_if_needed(item.name),
           kept ? " but its state, which the Session feeds" : "", list_text(expected));
    }
    const size_t index = place->second;
    if (matched[index]) fail(ErrorCode::invalid_input, "the input {} is given twice", quote_if_needed(item.name));
    matched[index] = &item;
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    if (is_present(matched[i]) || expected[i].optional) continue;
    fail(ErrorCode::invalid_input, "the input {} is missing; the model expects {}", quote_if_needed(expected[i].name),
         list_text(expected));
  }
  return matched;
}

void Interface::fill_new_state(std::vector<Tensor>& tensors) const {
  const auto given_size = [&](const std::string& symbol) {
    const auto found = symbols_.find(symbol);
    for (const Axis& place : found == symbols_.end() ? std::vector<Axis>() : found->second) {
      if (!first_shapes_.contains(place.input)) return Dim(tensors[place.input].shape()[place.axis]);
    }
    return Dim::unknown();
  };
  for (const auto& [index, first] : first_shapes_) {
    if (tensors[index]) continue;
    Type type = input(index).type;
    for (size_t axis = 0; axis < first.size(); ++axis) {
      Dim& size = type.shape[axis];
      size = size.substitute(given_size);
      if (size.is_unknown()) size = first[axis].substitute(given_size);
      if (size.is_static()) continue;
      fail(ErrorCode::invalid_input, "the state {} is {}, and nothing says how long its axis {} is at first; {}",
           quote_if_needed(input(index).name), to_string(input(index).type), axis, "feed it back by hand instead");
    }
    tensors[index] = zeros(type);
  }
}

const Interface::Axis* Interface::misfit(const std::string& symbol, const std::vector<Tensor>& tensors) const {
  const std::vector<Axis>& places = symbols_.at(symbol);
  const auto size_at = [&](const Axis& place) { return tensors[place.input].shape()[place.axis]; };
  const auto found =
      std::ranges::find_if(places, [&](const Axis& place) { return size_at(place) != size_at(places.front()); });
  return found == places.end() ? nullptr : &*found;
}

void Interface::check_sizes(const std::vector<Tensor>& tensors) const {
  for (const auto& [symbol, places] : symbols_) {
    const Axis* place = misfit(symbol, tensors);
    if (!place) continue;
    const Axis& first = places.front();
    const bool of_state = first_shapes_.contains(place->input) || first_shapes_.contains(first.input);
    fail(ErrorCode::invalid_input, "the input {} has the shape {}; expected {}, where {} is {} as in the input {}{}",
         quote_if_needed(input(place->input).name), to_string(tensors[place->input].shape()),
         to_string(input(place->input).type), quote_if_needed(symbol), tensors[first.input].shape()[first.axis],
         quote_if_needed(input(first.input).name), of_state ? "; reset() lets the state start anew" : "");
  }
}

std::vector<Tensor> Interface::bind(const std::vector<NamedTensor>& given, const Variables& variables) const {
  const std::vector<const NamedTensor*> matched = match(given);
  std::vector<Tensor> tensors;
  tensors.reserve(program_.inputs().size());
  size_t visible = 0;
  for (const Port& port : inputs_) {
    const Type& type = input(tensors.size()).type;
    if (!is_variable(port)) {
      append_input(tensors, entry_.inputs[visible], type, matched[visible]);
      ++visible;
    } else if (const auto found = variables.find(port.name); found == variables.end()) {
      require(first_shapes_.contains(tensors.size()), "the variable {} has no value yet", quote_if_needed(port.name));
      tensors.emplace_back();
    } else if (!fits(tensors.emplace_back(aligned(found->second)), type)) {
      fail(ErrorCode::invalid_input, "the state {} has become {}; expected {}", quote_if_needed(port.name),
           to_string(type_of(found->second)), to_string(type));
    }
  }
  fill_new_state(tensors);
  return tensors;
}

Interface::OutputPlace Interface::place_for_buffer(const std::string& name) const {
  const auto info = find_port(entry_.outputs, name);
  if (info == entry_.outputs.end()) {
    fail(ErrorCode::invalid_input, "a buffer is given for the output {}, which is unknown; the model has {}",
         quote_if_needed(name), entry_.outputs.empty() ? "none" : list_text(entry_.outputs));
  }
  if (info->sequence) {
    fail(ErrorCode::invalid_input, "a buffer is given for the output {}, which is a sequence; expected a tensor",
         quote_if_needed(name));
  }
  const auto is_it = [&](const Port& port) { return !is_variable(port) && port.name == info->name; };
  return {first_tensor(outputs_, *std::ranges::find_if(outputs_, is_it)), info->optional};
}

std::vector<NamedTensor> Interface::collect(std::vector<Tensor> tensors, Variables& variables) const {
  std::vector<NamedTensor> outputs;
  outputs.reserve(entry_.outputs.size());
  Variables written;
  Tensor* next = tensors.data();
  for (const Port& port : outputs_) {
    if (is_variable(port)) {
      written[port.name] = std::move(*next);
    } else if (port.optional && to_ints(next[port.tensor_count() - 1]).front() == 0) {
      outputs.push_back({port.name});
    } else if (port.kind == Port::Kind::sequence) {
      outputs.push_back({port.name, {}, unpack_sequence({next[0], next[1]})});
    } else if (port.squeezed) {
      Ints shape = next->shape();
      std::erase(shape, 1);
      outputs.push_back({port.name, next->reshaped(std::move(shape))});
    } else {
      outputs.push_back({port.name, std::move(*next)});
    }
    next += port.tensor_count();
  }
  // The state changes only now that nothing can fail. Merging leaves behind those that it has already.
  if (written.empty()) return outputs;
  variables.merge(written);
  for (auto& [name, value] : written) variables.at(name) = std::move(value);
  return outputs;
}

void add_feedback(const std::vector<Interface*>& entries, const std::map<std::string, std::string>& state) {
  for (const auto& [output, input] : state) {
    std::vector<std::string> names;
    bool found = false;
    for (Interface* interface : entries) {
      found |= interface->feed_back({output, input});
      for (const TensorInfo& info : interface->entry().outputs) names.push_back(quote_if_needed(info.name));
    }
    if (found) continue;
    fail(ErrorCode::invalid_input, "state names the output {}, which is unknown; the model has {}",
         quote_if_needed(output), join(names));
  }
}

}  // namespace offramp
