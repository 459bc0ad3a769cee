#include "format/read_program.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/schema.h"
#include "graph/control.h"
#include "graph/scanner.h"

namespace offramp::format {
namespace {

template <class T>
T scan(std::string_view line, T (Scanner::*read)()) {
  Scanner scanner(line);
  T value = (scanner.*read)();
  scanner.expect_end();
  return value;
}

struct AttributeReader {
  const flat::Table& table;

  void operator()(bool* field) const { *field = table.scalar<int64_t>(attribute::integer) != 0; }
  void operator()(int64_t* field) const { *field = table.scalar<int64_t>(attribute::integer); }
  void operator()(double* field) const { *field = table.scalar<double>(attribute::real); }
  void operator()(Ints* field) const { *field = table.list<int64_t>(attribute::integers); }
  void operator()(Dims* field) const { *field = scan(table.bytes(attribute::text), &Scanner::dims); }
  void operator()(std::string* field) const { *field = table.bytes(attribute::text); }
  void operator()(const Attribute::Choice& choice) const {
    choice.set(find_name(choice.names, table.bytes(attribute::text), table.bytes(attribute::name)));
  }
};

Op read_op(const flat::Table& table) {
  const std::string_view name = table.bytes(step::op);
  std::optional<Op> op = make_op(name);
  if (!op || std::holds_alternative<ops::Opaque>(*op)) refuse_newer("op", name);
  const std::vector<Attribute> fields = attributes(*op);
  const flat::Tables given = table.tables(step::attributes);
  for (int64_t i = 0; i < given.size(); ++i) {
    const flat::Table value = given.at(i, "attribute");
    const auto found = std::ranges::find(fields, value.bytes(attribute::name), &Attribute::name);
    if (found == fields.end()) refuse_newer(fmt::format("{} attribute", name), value.bytes(attribute::name));
    std::visit(AttributeReader{value}, found->field);
  }
  return std::move(*op);
}

class ProgramReader {
 public:
  ProgramReader(const flat::Table& table, const AllWeights& all_weights, int64_t& all_steps, int depth)
      : table_(table),
        all_weights_(all_weights),
        all_steps_(all_steps),
        depth_(depth),
        tensors_(table.tables(program::tensors)),
        values_(tensors_.size()) {}

  Graph read() {
    if (depth_ > kDeepestNesting) fail(ErrorCode::limit, "its bodies are nested more than {} deep", kDeepestNesting);
    for (const int32_t id : table_.list<int32_t>(program::inputs)) {
      define(id, graph_.add_input(name_of(id), scan(tensors_.at(id, "tensor").bytes(tensor::type), &Scanner::type)));
    }
    for (int32_t id = 0; id < tensors_.size(); ++id) {
      const flat::Table own = tensors_.at(id, "tensor");
      if (own.has(tensor::weights)) define(id, graph_.add_constant(read_constant(own, all_weights_), name_of(id)));
    }
    const flat::Tables steps = table_.tables(program::steps);
    all_steps_ += steps.size();
    if (all_steps_ > kMostNodes) fail(ErrorCode::limit, "an entry has more than {} steps", kMostNodes);
    for (int64_t i = 0; i < steps.size(); ++i) add_step(steps.at(i, "step"));
    const flat::Tables outputs = table_.tables(program::outputs);
    for (int64_t i = 0; i < outputs.size(); ++i) {
      const flat::Table own = outputs.at(i, "output");
      graph_.add_output({read_string(own, output::name), use(own.scalar<int32_t>(output::tensor)),
                         read_texts(own, output::axis_names)});
    }
    return std::move(graph_);
  }

 private:
  std::string name_of(int32_t id) const { return read_string(tensors_.at(id, "tensor"), tensor::name); }

  void define(int32_t id, Value* value) {
    require(!values_[id], "{} is defined twice", quote_if_needed(value->name));
    values_[id] = value;
  }

  Value* use(int32_t id) const {
    require(id >= 0 && id < values_.size() && values_[id], "tensor {} is used before it is defined", id);
    return values_[id];
  }

  void add_step(const flat::Table& own) {
    Values inputs;
    for (const int32_t id : own.list<int32_t>(step::inputs)) inputs.push_back(id == -1 ? nullptr : use(id));
    const std::vector<int32_t> ids = own.list<int32_t>(step::outputs);
    std::vector<std::string> names(ids.size());
    std::ranges::transform(ids, names.begin(), [&](int32_t id) { return name_of(id); });
    std::vector<Graph> bodies = read_each(own, step::bodies, [&](const flat::Table& body) {
      return ProgramReader(body, all_weights_, all_steps_, depth_ + 1).read();
    });
    graph_.set_origin(read_texts(own, step::sources), "value");
    const Node& node = append_with_bodies(graph_, read_op(own), std::move(inputs), std::move(bodies), names);
    require(node.outputs.size() == ids.size(), "a step has {} outputs; its op gives {}", ids.size(),
            node.outputs.size());
    for (size_t i = 0; i < ids.size(); ++i) define(ids[i], node.outputs[i]);
  }

  const flat::Table& table_;
  const AllWeights& all_weights_;
  /// Of the whole entry, with its bodies.
  int64_t& all_steps_;
  int depth_;
  flat::Tables tensors_;
  Values values_;
  Graph graph_;
};

}  // namespace

Graph read_program(const flat::Table& table, const AllWeights& all_weights) {
  int64_t all_steps = 0;
  return ProgramReader(table, all_weights, all_steps, 0).read();
}

}  // namespace offramp::format
