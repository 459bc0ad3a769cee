// Graphs that pass inference, with hostile attributes, parameters and data. Mutated files seldom get that far.

#include <algorithm>
#include <map>
#include <ranges>

#include "base/elements.h"
#include "fuzz/choices.h"
#include "fuzz/fuzzers.h"
#include "graph/build.h"
#include "graph/control.h"
#include "runtime/supervisor.h"

namespace offramp::fuzz {
namespace {

// An op, and its inputs. Each is a letter for its type, and then one for each axis:
//   f float32, q an 8-bit integer, b bool, i int32 or int64, p an int64 parameter, c any type to compute in, a any type
//   a to z   a size, the same throughout the node      1 to 9   that size      R, D   the first input's rank, and twice
//   it
//   *        the axes of the first `*`, or some that broadcast to them          +      as many, of any sizes
//   .        the spatial axes                          :        a window's sizes
// A `?` marks one that may be absent, and `name=s` sets an attribute to a size. The op's kind is then chosen afresh.
constexpr std::array kRecipes{"abs f*",
                              "abs c*",
                              "add f* f*",
                              "add c* c*",
                              "bit_and b* b*",
                              "equal c* c*",
                              "select b* a* a*",
                              "cast a*",
                              "bitcast a*",
                              "quantize f* f q?",
                              "dequantize q* f q?",
                              "dequantize q*c fc qc?",
                              "reduce_sum c* p1",
                              "reduce_sum f* p2",
                              "arg_min c*",
                              "cum_sum c* p",
                              "top_k c*nm p1",
                              "dft f*n1",
                              "dft f*n2",
                              "softmax f*",
                              "layer_norm fnc fc? fc? axis=1",
                              "layer_norm f*",
                              "group_norm fn.c fc? fc?",
                              "matmul f*mk fkn fn?",
                              "matmul c*mk c*kn",
                              "matmul f*mk fnk fn? transpose_b=1",
                              "attention fbqhd fbkhd fbkhv fbhqk? bb1qk?",
                              "attention fbq2d fbk2d fbk2d f11qk? bb11k?",
                              "rnn ftbh fhh fbh? fbh? pb?",
                              "gru ftb6 f62 fb2? _ pb? f2?",
                              "lstm ftb8 f82 fb2? fb2? pb? f6?",
                              "conv fn.c fmc: fm?",
                              "conv fnhwc fmc33 fm?",
                              "conv fnhwc fmc11 fm?",
                              "conv fn.c fc1: fc? groups=c",
                              "conv fn.8 f42: groups=4",
                              "conv_transpose fn.c fcm: fm?",
                              "conv_transpose fn.c fc1: groups=c",
                              "max_pool fn.c",
                              "resize f* pR fR? fD?",
                              "resize a* pR",
                              "grid_sample fnhwc fnab2",
                              "grid_sample fndhwc fnabe3",
                              "roi_align_average fnhwc fr4 pr",
                              "non_max_suppression fbn4 fbcn f f? p1",
                              "reshape a* p1",
                              "reshape a* p2",
                              "reshape f* pR",
                              "transpose a*",
                              "concat a* a*",
                              "concat f*c f*d f*e",
                              "slice a* pR pR pR",
                              "pad a* a? pD",
                              "expand a* pR",
                              "gather a* in",
                              "gather a* inm",
                              "gather_elements a* i+",
                              "gather_nd a* in1",
                              "gather_nd a* in2",
                              "scatter_elements c* i* c*",
                              "scatter_nd cn* ik1 ck*",
                              "scatter_nd anm ik2 ak",
                              "non_zero b*",
                              "range c c c",
                              "random_normal p2",
                              "check a* b"};

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find(' ', start), text.size());
    words.push_back(text.substr(start, end - start));
  }
  return words;
}

/// Makes one node, and whatever inputs it needs.
class NodeMaker {
 public:
  NodeMaker(Graph& graph, Values& made, Choices& choices, bool quantises)
      : graph_(graph), made_(made), choices_(choices), quantises_(quantises) {}

  Values make(std::string_view recipe) {
    const std::vector<std::string_view> words = words_of(recipe);
    Op op = *make_op(words[0]);
    std::map<std::string_view, int64_t> settings;
    for (const std::string_view word : std::span(words).subspan(1)) {
      if (const size_t equals = word.find('='); equals != std::string_view::npos) {
        settings[word.substr(0, equals)] = size_named(word.back());
      } else {
        inputs_.push_back(input(word));
      }
    }
    std::visit([&](auto& concrete) { choose_kind(concrete); }, op);
    for (const Attribute& attribute : attributes(op)) {
      const auto set = settings.find(attribute.name);
      const std::optional<int64_t> wanted = set == settings.end() ? std::nullopt : std::optional(set->second);
      std::visit([&](const auto& field) { choose(field, attribute.name, wanted); }, attribute.field);
    }
    return graph_.append(std::move(op), inputs_).outputs;
  }

 private:
  template <class T>
  void choose_kind(T& op) {
    if constexpr (requires { T::kinds; } && !std::is_same_v<T, ops::Recurrent>) {
      op.kind = static_cast<typename T::Kind>(choices_.below(T::kinds.size()));
    }
  }

  void choose(bool* field, std::string_view, std::optional<int64_t> wanted) {
    *field = wanted ? *wanted != 0 : choices_.one_in(4);
  }
  void choose(int64_t* field, std::string_view name, std::optional<int64_t> wanted) {
    const auto axis = [&] { return std::max<int64_t>(rank() - 1 - static_cast<int64_t>(choices_.below(4)), 0); };
    *field = choices_.one_in(5) ? choices_.integer() : wanted ? *wanted : name == "axis" ? axis() : *field;
  }
  void choose(double* field, std::string_view, std::optional<int64_t>) {
    if (choices_.one_in(2)) *field = choices_.real();
  }
  void choose(const Attribute::Choice& field, std::string_view, std::optional<int64_t>) {
    if (choices_.one_in(2)) field.set(choices_.below(field.names.size()));
  }
  void choose(Ints* field, std::string_view name, std::optional<int64_t>) {
    if (name == "order") {
      *field = iota(rank());
      for (int64_t& axis : *field) std::swap(axis, (*field)[choices_.below(field->size())]);
    } else if (name == "kernel" || choices_.one_in(3)) {
      field->resize(std::max<int64_t>(rank() - 2, 0) * (name == "pads" ? 2 : 1) + choices_.one_in(32));
      for (int64_t& value : *field) value = choices_.one_in(6) ? choices_.integer() : choices_.of({1, 2, 1, 3});
    }
  }
  void choose(const auto&, std::string_view, std::optional<int64_t>) {}

  int64_t rank() const { return inputs_.empty() || !inputs_[0] ? 0 : inputs_[0]->rank(); }

  int64_t any_size() {
    return choices_.one_in(24) ? choices_.of({0, 0, 64, 257}) : choices_.of({2, 1, 3, 4, 8, 5, 7, 16, 9, 17});
  }

  int64_t size_named(char letter) {
    if (std::isdigit(letter)) return letter - '0';
    if (letter == 'R' || letter == 'D') return rank() * (letter == 'R' ? 1 : 2);
    if (!sizes_.contains(letter)) sizes_[letter] = any_size();
    return sizes_[letter];
  }

  Ints any_sizes(size_t count) {
    Ints sizes(count);
    std::ranges::generate(sizes, [&] { return any_size(); });
    return sizes;
  }

  Ints sizes_for(char letter) {
    if (letter == '.' && !spatial_) spatial_ = any_sizes(choices_.of({2, 1, 2, 3}));
    if (letter == '.') return *spatial_;
    if (letter == '+') return any_sizes(rank());
    if (letter == '*' && !leading_) return leading_.emplace(any_sizes(choices_.below(5)));
    if (letter != '*' && letter != ':') return {size_named(letter)};
    Ints sizes = letter == '*' ? *leading_ : *spatial_;
    for (int64_t& size : sizes) size = letter == ':' ? choices_.of({1, 3, 2, 5}) : choices_.one_in(4) ? 1 : size;
    return sizes;
  }

  DType type_named(char letter) {
    using enum DType;
    if (const auto known = types_.find(letter); known != types_.end()) return known->second;
    return types_[letter] = letter == 'f'   ? float32
                            : letter == 'b' ? boolean
                            : letter == 'p' ? int64
                            : letter == 'q' ? choices_.of({uint8, int8, int8, int4, int32, uint16})
                            : letter == 'i' ? choices_.of({int64, int32})
                            : letter == 'c' ? choices_.of({float32, int64, int32, float64})
                                            : static_cast<DType>(choices_.one_in(2) ? choices_.below(24) : 0);
  }

  /// The first input is mostly an earlier result, which then fixes the letters. So patterns come about.
  Value* adopt(char type, std::string_view axes) {
    Value* value = made_[made_.size() - 1 - (choices_.one_in(3) ? choices_.below(made_.size()) : 0)];
    const size_t wild = axes.find_first_of("*.");
    const int64_t spare = value->rank() - std::ssize(axes) + (wild != std::string_view::npos);
    const bool fits_rank = wild == std::string_view::npos ? spare == 0 : spare >= (axes[wild] == '.');
    if (!fits_rank || (type != 'a' && type != 'c' && value->dtype() != type_named(type))) return nullptr;
    types_[type] = value->dtype();
    Ints shape;
    for (const Dim& size : value->shape()) shape.push_back(size.is_static() ? size.value() : any_size());
    auto next = shape.begin();
    for (const char letter : axes) {
      if (letter != '*' && letter != '.') {
        sizes_[letter] = *next++;
      } else {
        (letter == '*' ? leading_ : spatial_).emplace(next, next + spare);
        next += spare;
      }
    }
    return value;
  }

  Tensor parameter(const Ints& shape) {
    Ints values(element_count(shape));
    for (size_t i = 0; i < values.size(); ++i) {
      const bool takes_size = rank() > 0 && choices_.one_in(3) && inputs_[0]->shape()[i % rank()].is_static();
      values[i] = takes_size ? inputs_[0]->shape()[i % rank()].value() : choices_.integer();
    }
    return Tensor::from(shape, values);
  }

  Value* fresh(DType dtype, const Ints& shape, bool is_parameter) {
    check_could_fit_in_memory(byte_size(DType::int64, element_count(shape)));
    if (inputs_.empty() == choices_.one_in(4)) {
      return graph_.add_constant(is_parameter ? parameter(shape) : choices_.tensor(dtype, shape));
    }
    Type type{dtype, {}};
    for (const int64_t size : shape) {
      type.shape.push_back(!is_parameter && choices_.one_in(6) ? Dim::symbol("n" + std::to_string(size)) : Dim(size));
    }
    return graph_.add_input("x" + std::to_string(graph_.inputs().size()), type);
  }

  /// As a converter leaves a tensor of a quantised model.
  Value* through_integers(Value* x) {
    const DType dtype = !x->constant || x->rank() > 1 ? choices_.of({DType::int8, DType::uint8}) : DType::int32;
    Value* scale = build::scalar(graph_, DType::float32, choices_.one_in(8) ? choices_.real() : 0.0625);
    Value* zero = graph_.add_constant(tensor_from_ints(dtype, {}, {choices_.one_in(3) ? choices_.integer() : 0}));
    Value* integers = x->constant ? graph_.add_constant(choices_.tensor(dtype, x->constant.shape()))
                                  : graph_.add(ops::Quantize{dtype}, {x, scale, zero});
    return graph_.add(ops::Dequantize{}, {integers, scale, zero});
  }

  Value* input(std::string_view word) {
    if (word == "_" || (word.ends_with('?') && choices_.one_in(2))) return nullptr;
    const std::string_view axes = word.substr(1, word.size() - 1 - word.ends_with('?'));
    const bool adopts = !made_.empty() && (inputs_.empty() ? !choices_.one_in(8) : choices_.one_in(8));
    Value* value = adopts ? adopt(word[0], axes) : nullptr;
    if (!value) {
      Ints shape;
      for (const char letter : axes) std::ranges::copy(sizes_for(letter), std::back_inserter(shape));
      value = fresh(type_named(word[0]), shape, word[0] == 'p');
    }
    return quantises_ && value->dtype() == DType::float32 && !choices_.one_in(16) ? through_integers(value) : value;
  }

  Graph& graph_;
  Values& made_;
  Choices& choices_;
  const bool quantises_;
  Values inputs_;
  std::map<char, int64_t> sizes_;
  std::map<char, DType> types_;
  std::optional<Ints> leading_;
  std::optional<Ints> spatial_;
};

void add_nodes(Graph& graph, Values& made, Choices& choices, size_t count, int depth);

/// The inputs that its nodes have asked for are added to `arguments`, as inputs of `outer` too.
Graph make_body(Graph& outer, Values& arguments, Choices& choices, int depth) {
  Graph body;
  body.add_input("x0", {DType::int64, {}});
  Value* carried = body.add_input("x1", {arguments.back()->dtype(), Dims(arguments.back()->rank(), Dim::unknown())});
  Values made{carried};
  add_nodes(body, made, choices, 1 + choices.below(3), depth + 1);
  Value* last = made.back();
  body.add_output({"go_on", body.add_constant(choices.tensor(DType::boolean, {}))});
  body.add_output({"carried", last->dtype() == carried->dtype() && last->rank() == carried->rank() ? last : carried});
  body.add_output({"stacked", last});
  for (const Value* input : std::span(body.inputs()).subspan(2)) {
    arguments.push_back(outer.add_input("x" + std::to_string(outer.inputs().size()), input->type));
  }
  return body;
}

Values add_loop(Graph& graph, Value* carried, Choices& choices, int depth) {
  Values inputs{graph.add_constant(Tensor::from<int64_t>({}, {choices.integer()})),
                graph.add_constant(tensor_from_ints(DType::boolean, {}, {!choices.one_in(8)})), carried};
  std::vector<Graph> bodies;
  bodies.push_back(make_body(graph, inputs, choices, depth));
  return append_with_bodies(graph, ops::Loop{.carried = 1}, inputs, std::move(bodies)).outputs;
}

void add_nodes(Graph& graph, Values& made, Choices& choices, size_t count, int depth) {
  const bool quantises = choices.one_in(4);
  for (size_t i = 0; i < count && !choices.is_spent(); ++i) {
    try {
      const bool loops = !made.empty() && depth < 2 && choices.one_in(32);
      const Values results =
          loops ? add_loop(graph, made.back(), choices, depth)
                : NodeMaker(graph, made, choices, quantises).make(kRecipes[choices.below(kRecipes.size())]);
      made.insert(made.end(), results.rbegin(), results.rend());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): inference has refused it, and the graph is as it was
    }
  }
  if (quantises && !made.empty() && made.back()->dtype() == DType::float32) {
    made.push_back(graph.add(ops::Quantize{DType::int8}, {made.back(), build::scalar(graph, DType::float32, 0.125)}));
  }
}

}  // namespace

void fuzz_graph(std::string_view bytes) {
  Choices choices(bytes);
  const size_t seed = choices.below(256);
  Graph graph = Supervisor(confined_options()).call([&] {
    Graph result;
    Values made;
    add_nodes(result, made, choices, 8, 0);
    for (Value* value : made) {
      if (value->uses == 0) result.add_output({"y" + std::to_string(result.outputs().size()), value});
    }
    return result;
  });
  run_graph(std::move(graph), seed * 7919 + 1);
}

}  // namespace offramp::fuzz
