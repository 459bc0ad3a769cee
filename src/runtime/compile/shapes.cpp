#include "runtime/compile/shapes.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "offload/specialise.h"

namespace offramp {
namespace {

const Ints* find_shape(const InputShapes& shapes, const Port& port) {
  auto found = shapes.find(port.name);
  if (found == shapes.end() && !port.alias.empty()) found = shapes.find(port.alias);
  return found == shapes.end() ? nullptr : &found->second;
}

template <class Named>
void check_known(const Named& given, const std::set<std::string>& known, std::string_view what) {
  for (const auto& [name, value] : given) {
    if (known.contains(name)) continue;
    std::vector<std::string> names(known.size());
    std::ranges::transform(known, names.begin(), quote_if_needed);
    fail(ErrorCode::invalid_input, "shapes names the {} {}, which is unknown; the model has {}", what,
         quote_if_needed(name), join(names));
  }
}

void check_fit(const Port& port, const Value& input, const Ints& shape) {
  const bool fits = port.kind == Port::Kind::tensor && std::ranges::equal(input.shape(), shape, may_equal) &&
                    std::ranges::all_of(shape, [](int64_t size) { return size >= 0; });
  if (fits) return;
  fail(ErrorCode::invalid_input, "shapes gives {} for the input {}, which is {}", to_string(shape),
       quote_if_needed(port.name), port.kind == Port::Kind::tensor ? to_string(input.type) : "a sequence");
}

/// What a run with these sizes would ask of a variant: those that are 1, and those that differ from others of their
/// name.
InputSizes broken_assumptions(const Graph& graph, const InputSizes& sizes) {
  const auto symbol_of = [&](const InputSize& size) {
    return (*std::ranges::find(graph.inputs(), size.input, &Value::name))->shape()[size.axis];
  };
  InputSizes needed;
  for (const InputSize& size : sizes) {
    const auto differs = [&](const InputSize& other) {
      return other.size != size.size && symbol_of(other) == symbol_of(size);
    };
    if (!size.size || size.size == 1) {
      needed.push_back(size);
    } else if (std::ranges::any_of(sizes, differs)) {
      needed.push_back({size.input, size.axis, std::nullopt});
    }
  }
  return needed;
}

/// Gives an optimised graph these sizes, unless they break what its passes have relied on.
bool try_sizes(Graph& graph, const InputSizes& sizes) {
  std::vector<Dims> shapes;
  std::map<std::string, Dim> by_symbol;
  for (const Value* input : graph.inputs()) {
    const Dims& shape = shapes.emplace_back(with_sizes(input->shape(), input->name, sizes));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto symbol = input->shape()[axis].symbol_name();
      if (!symbol) continue;
      const auto [first, is_new] = by_symbol.emplace(*symbol, shape[axis]);
      if (!is_new && first->second != shape[axis]) return false;
    }
  }
  graph = offload::with_shapes(freeze(graph), shapes);
  return std::ranges::none_of(
      graph.nodes(), [](const Node* node) { return node->as<ops::Check>() && node->input(1)->ints() == Ints{0}; });
}

}  // namespace

InputSizes GivenShapes::sizes_for(const Model::Entry& entry) {
  const auto found = options_.entry_shapes.find(entry.name);
  const InputShapes own = found == options_.entry_shapes.end() ? InputShapes() : found->second;
  std::set<std::string> names;
  std::map<const Value*, Ints> shapes;
  std::map<std::string, int64_t> by_symbol;
  auto next = entry.graph.inputs().begin();
  for (const Port& port : entry.inputs) {
    const Value* input = *std::exchange(next, next + static_cast<ptrdiff_t>(port.tensor_count()));
    if (port.kind == Port::Kind::variable) continue;
    names.insert({port.name, port.alias.empty() ? port.name : port.alias});
    const Ints* shape = find_shape(own, port) ? find_shape(own, port) : find_shape(options_.shapes, port);
    if (!shape) continue;
    check_fit(port, *input, shapes[input] = *shape);
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      if (const auto symbol = input->shape()[axis].symbol_name()) by_symbol.emplace(*symbol, (*shape)[axis]);
    }
  }
  check_known(own, names, "input");
  entry_names_.insert(entry.name);
  input_names_.merge(names);

  InputSizes sizes;
  for (const Value* input : entry.graph.inputs()) {
    for (size_t axis = 0; axis < input->shape().size(); ++axis) {
      const auto symbol = input->shape()[axis].symbol_name();
      if (!symbol || !by_symbol.contains(*symbol)) continue;
      sizes.push_back({input->name, axis, shapes.contains(input) ? shapes[input][axis] : by_symbol[*symbol]});
    }
  }
  return sizes;
}

void GivenShapes::check_all_used() const {
  check_known(options_.entry_shapes, entry_names_, "entry");
  check_known(options_.shapes, input_names_, "input");
}

Model::Entry entry_for_sizes(const Source& source, size_t index, const std::string& name, const InputSizes& sizes) {
  try {
    if (!source.compiled()) return source.read_variant(index, name, sizes).value();
    Model::Entry general = std::move(source.read().entries[index]);
    const InputSizes needed = broken_assumptions(general.graph, sizes);
    for (size_t choice = 0; auto variant = source.read_variant(index, name, needed, choice); ++choice) {
      if (try_sizes(variant->graph, sizes)) return std::move(*variant);
    }
    require(try_sizes(general.graph, sizes), "they break an assumption that it was compiled on; compile its source");
    return general;
  } catch (const Error& error) {
    const ErrorCode code = error.code() == ErrorCode::invalid_model ? ErrorCode::invalid_input : error.code();
    fail(code, "{} does not take these shapes: {}", source.description(), error.what());
  }
}

}  // namespace offramp
