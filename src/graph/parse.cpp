#include <algorithm>

#include "base/budget.h"
#include "base/elements.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/watch.h"
#include "graph/control.h"
#include "graph/scanner.h"
#include "graph/text.h"

namespace offramp {
namespace {

/// What a text has left of its limits, which its bodies share.
struct Remaining {
  int64_t nodes = kMostNodes;
  /// Of the elements that a lone value fills. Some types pass through doubles.
  int64_t filled = kLargestImpliedConstant / sizeof(double);
};

Tensor read_elements(Scanner& line, const Type& type, Remaining& remaining) {
  const std::optional<Ints> shape = to_static(type.shape);
  require(shape.has_value(), "a constant's shape must be fixed");
  if (type.dtype == DType::complex64) {
    const auto parts =
        std::make_shared<Tensor>(read_elements(line, {DType::float32, {element_count(*shape), 2}}, remaining));
    return Tensor::view(type.dtype, *shape, parts->data(), parts);
  }
  if (is_tiny_float(type.dtype) || is_packed(type.dtype)) {
    const Tensor floats = read_elements(line, {DType::float32, type.shape}, remaining);
    check_fits_in_memory(byte_size(DType::float64, floats.size()));
    return tensor_from_doubles(type.dtype, *shape, to_doubles(floats));
  }
  require(line.peek() != '.', "the constant's values were left out of this text");
  const auto texts = line.list('[', ']', [&] { return line.number_text(); });
  require(texts.size() == 1 || texts.size() == element_count(*shape), "{} values do not fill the shape {}",
          texts.size(), to_string(*shape));
  remaining.filled -= element_count(*shape) - std::ssize(texts);
  if (remaining.filled < 0) fail(ErrorCode::limit, "lone values fill more than {} elements", Remaining().filled);
  Tensor tensor(type.dtype, *shape);
  visit_dtype(type.dtype, [&]<class T>(T) {
    using Written = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
    auto* elements = static_cast<T*>(tensor.mutable_data());
    for (int64_t i = 0; i < tensor.size(); ++i) {
      elements[i] = i < texts.size() ? convert<T>(Scanner::number<Written>(texts[i])) : elements[0];
    }
  });
  return tensor;
}

/// The graph numbers its own symbols as it meets them, so a text may call them otherwise.
bool agree(const Dim& marked, const Dim& inferred) {
  const auto is_own = [](const std::string& name) { return name.starts_with('?'); };
  return marked == inferred ||
         (std::ranges::any_of(marked.symbols(), is_own) && std::ranges::any_of(inferred.symbols(), is_own));
}

struct FieldReader {
  Scanner& line;

  void operator()(int64_t* field) const { *field = Scanner::number<int64_t>(line.number_text()); }
  void operator()(double* field) const { *field = Scanner::number<double>(line.number_text()); }
  void operator()(Ints* field) const { *field = line.ints(); }
  void operator()(Dims* field) const { *field = line.dims(); }
  void operator()(std::string* field) const { *field = line.name(); }
  void operator()(bool* field) const { *field = choose({"false", "true"}) == 1; }
  void operator()(const Attribute::Choice& choice) const { choice.set(choose(choice.names)); }

  size_t choose(const std::vector<std::string_view>& names) const {
    const std::string word = line.name();
    const auto found = std::ranges::find(names, word);
    require(found != names.end(), "found '{}'; expected one of {}", word, join({names.begin(), names.end()}));
    return found - names.begin();
  }
};

class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  /// Of the line that was read last.
  int number() const { return number_; }

  /// The next line that holds a statement.
  std::optional<Scanner> next() {
    while (!rest_.empty()) {
      const size_t length = std::min(rest_.find('\n'), rest_.size());
      Scanner line(rest_.substr(0, length));
      rest_.remove_prefix(std::min(length + 1, rest_.size()));
      ++number_;
      if (line.peek() != '\0') return line;
    }
    return std::nullopt;
  }

  /// Takes the next line if it is just `c`.
  bool accept(char c) {
    Lines ahead = *this;
    std::optional<Scanner> line = ahead.next();
    if (!line || !line->accept(c)) return false;
    *this = ahead;
    line->expect_end();
    return true;
  }

 private:
  std::string_view rest_;
  int number_ = 0;
};

class Parser {
 public:
  Parser(Lines& lines, Remaining& remaining, int depth) : lines_(lines), remaining_(remaining), depth_(depth) {}

  Graph parse() {
    if (depth_ > kDeepestNesting) fail(ErrorCode::limit, "its bodies are nested more than {} deep", kDeepestNesting);
    while (depth_ == 0 || !lines_.accept('}')) {
      std::optional<Scanner> line = lines_.next();
      require(line || depth_ == 0, "the text ends within a body");
      if (!line) break;
      stop_if_asked();
      statement(*line);
    }
    return std::move(graph_);
  }

 private:
  void statement(Scanner& line) {
    const std::string word = line.name();
    // A value may be called "input" too: what follows the word tells them apart.
    if (std::string_view(":=,").find(line.peek()) != std::string_view::npos) {
      node(line, word);
    } else if (word == "output") {
      const std::string name = line.name();
      graph_.add_output({name, find(line.accept('=') ? line.name() : name), {}});
    } else {
      require(word == "input" || word == "const", "found '{}'; expected input, const, output or a node", word);
      const std::string name = line.name();
      line.expect(':');
      const Type type = line.type();
      if (word == "const") line.expect('=');
      vacate(name);
      define(name, word == "input" ? graph_.add_input(name, type)
                                   : graph_.add_constant(read_elements(line, type, remaining_), name));
    }
    line.expect_end();
  }

  void define(const std::string& name, Value* value) {
    require(values_.try_emplace(name, value).second, "the name {} is used twice", quote_if_needed(name));
  }

  Value* literal(Tensor tensor) {
    Value* value = graph_.add_constant(std::move(tensor), "(literal)");
    return literals_[value->name] = value;
  }

  /// A literal's name is made up, so it gives way to one that the text has.
  void vacate(const std::string& name) {
    const auto held = literals_.extract(name);
    if (!held) return;
    graph_.rename(held.mapped(), name + "'");
    literals_[held.mapped()->name] = held.mapped();
  }

  Value* find(const std::string& name) const {
    const auto found = values_.find(name);
    require(found != values_.end(), "{} is not defined", quote_if_needed(name));
    return found->second;
  }

  Value* argument(Scanner& line) {
    const char first = line.peek();
    if (first == '[') {
      const Ints values = line.ints();
      return literal(Tensor::from({std::ssize(values)}, values));
    }
    if (first == '-' || (first >= '0' && first <= '9')) {
      const std::string_view text = line.number_text();
      const bool whole = text.find_first_not_of("-0123456789") == std::string_view::npos;
      return literal(whole ? Tensor::from<int64_t>({}, {Scanner::number<int64_t>(text)})
                           : Tensor::from<float>({}, {Scanner::number<float>(text)}));
    }
    const std::string name = line.name();
    return first != '"' && name == "_" ? nullptr : find(name);
  }

  /// Returns the sources that follow the attributes.
  static std::vector<std::string> read_attributes(Scanner& line, Op& op) {
    const std::vector<Attribute> fields = attributes(op);
    std::vector<std::string> sources;
    while (line.peek() != '\0' && sources.empty()) {
      const std::string key = line.name();
      if (key == "from") {
        do sources.push_back(line.name());
        while (line.accept(','));
      } else {
        const auto found = std::ranges::find(fields, key, &Attribute::name);
        require(found != fields.end(), "{} has no attribute {}", op_name(op), key);
        line.expect('=');
        std::visit(FieldReader{line}, found->field);
      }
    }
    return sources;
  }

  void node(Scanner& line, const std::string& first_name) {
    if (--remaining_.nodes < 0) fail(ErrorCode::limit, "the text has more than {} nodes", kMostNodes);
    std::vector<std::string> names{first_name};
    std::vector<std::optional<Type>> types;
    while (true) {
      types.push_back(line.accept(':') ? std::optional(line.type()) : std::nullopt);
      if (!line.accept(',')) break;
      names.push_back(line.name());
    }
    line.expect('=');
    const std::string word = line.name();
    std::optional<Op> op = make_op(word);
    require(op.has_value(), "there is no op called {}", word);
    Values inputs = line.list('(', ')', [&] { return argument(line); });
    graph_.set_origin(read_attributes(line, *op), first_name);

    for (const std::string& name : names) vacate(name);
    std::vector<Graph> bodies;
    while (lines_.accept('{')) bodies.push_back(Parser(lines_, remaining_, depth_ + 1).parse());
    const Values outputs = append_with_bodies(graph_, *op, std::move(inputs), std::move(bodies), names).outputs;
    require(outputs.size() == names.size(), "{} has {} outputs, not {}", word, outputs.size(), names.size());
    for (size_t i = 0; i < names.size(); ++i) {
      define(names[i], outputs[i]);
      if (types[i] && (types[i]->dtype != outputs[i]->dtype() ||
                       !std::ranges::equal(types[i]->shape, outputs[i]->shape(), agree))) {
        fail(ErrorCode::invalid_model, "{} is marked {}; its op gives {}", quote_if_needed(names[i]),
             to_string(*types[i]), to_string(outputs[i]->type));
      }
    }
  }

  Lines& lines_;
  Remaining& remaining_;
  int depth_;
  Graph graph_;
  std::unordered_map<std::string, Value*> values_;
  std::unordered_map<std::string, Value*> literals_;
};

}  // namespace

Graph parse_graph(std::string_view text) {
  Lines lines(text);
  Remaining remaining;
  try {
    return Parser(lines, remaining, 0).parse();
  } catch (const Error& error) {
    fail(error.code(), "line {}: {}", lines.number(), error.what());
  }
}

}  // namespace offramp
