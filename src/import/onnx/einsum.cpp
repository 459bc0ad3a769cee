#include <algorithm>

#include "base/text.h"
#include "import/onnx/lowerings.h"

// Einsum, as transposes around one matrix product for each input after the first.

namespace offramp::onnx {
namespace {

/// A character for each axis. The axes of an ellipsis are numbered from its end, with codes below any letter's.
using Labels = std::string;

struct Term {
  Value* value;
  Labels labels;

  const Dim& size(char label) const { return value->shape()[labels.find(label)]; }
};

constexpr std::string_view kEllipsis = "...";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

/// Those of `labels` that are among `others` or, with `wanted` false, that are not.
Labels those(Labels labels, const Labels& others, bool wanted = true) {
  std::erase_if(labels, [&](char label) { return has(others, label) != wanted; });
  return labels;
}

Labels parse_labels(std::string text, int64_t ellipsis_rank) {
  const size_t ellipsis = text.find(kEllipsis);
  if (ellipsis != std::string::npos) text.erase(ellipsis, kEllipsis.size());
  require(std::ranges::all_of(text, is_letter), "its equation has {}; expected letters", quote_if_needed(text));
  for (int64_t i = 0; ellipsis != std::string::npos && i < ellipsis_rank; ++i) {
    text.insert(ellipsis, 1, static_cast<char>(i + 1));
  }
  return text;
}

/// Without an arrow, the output has the ellipsis and then, in order, the letters that appear once.
std::string implicit_output(std::string inputs) {
  std::ranges::sort(inputs);
  std::string output(kEllipsis);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool once = (i == 0 || inputs[i - 1] != inputs[i]) && inputs[i + 1] != inputs[i];
    if (is_letter(inputs[i]) && once) output += inputs[i];
  }
  return output;
}

Value* arranged(const Call& call, const Term& term, const Labels& labels) {
  Ints order;
  for (const char label : labels) order.push_back(static_cast<int64_t>(term.labels.find(label)));
  return call.transpose(term.value, order);
}

Dims sizes(const Term& term, const Labels& labels) {
  Dims shape;
  for (const char label : labels) shape.push_back(term.size(label));
  return shape;
}

Term take_diagonals(const Call& call, Term term) {
  for (int64_t last = term.value->rank() - 1; last > 0; --last) {
    const auto first = static_cast<int64_t>(term.labels.find(term.labels[last]));
    if (first == last) continue;
    Dims shape = term.value->shape();
    require(may_equal(shape[first], shape[last]), "a diagonal crosses axes of sizes {} and {}", to_string(shape[first]),
            to_string(shape[last]));
    shape[last] = 1;
    Value* indices = call.expand(call.positions(call.dim(shape[first]), term.value->rank() - first - 1), shape);
    term.value = call.squeeze(call.emit(ops::GatherElements{last}, {term.value, indices}), call.ints({last}));
    term.labels.erase(last, 1);
  }
  return term;
}

Term sum_all_but(const Call& call, const Term& term, const Labels& kept) {
  Ints axes;
  for (int64_t axis = 0; axis < term.value->rank(); ++axis) {
    if (!has(kept, term.labels[axis])) axes.push_back(axis);
  }
  if (axes.empty()) return term;
  return {call.squeeze(call.reduce(ReduceKind::sum, term.value, axes), call.ints(axes)), those(term.labels, kept)};
}

/// Sums over the labels that the two share, but for those in `kept`.
Term multiply(const Call& call, const Term& a, const Term& b, const Labels& kept) {
  const Labels batch = those(those(a.labels, b.labels), kept);
  const Labels inner = those(those(a.labels, b.labels), kept, false);
  const Labels rows = those(a.labels, b.labels, false);
  const Labels columns = those(b.labels, a.labels, false);
  const Dims depth = broadcast_shapes(sizes(a, inner), sizes(b, inner));
  const auto as_matrices = [&](const Term& term, const Labels& outer) {
    Dims shape = sizes(term, batch + outer);
    shape.insert(shape.end(), depth.begin(), depth.end());
    Value* whole = call.expand(arranged(call, term, batch + outer + inner), shape);
    shape.resize(batch.size());
    shape.insert(shape.end(), {product(sizes(term, outer)), product(depth)});
    return call.reshape(whole, shape);
  };
  Value* y = call.emit(ops::MatMul{.transpose_b = true}, {as_matrices(a, rows), as_matrices(b, columns)});
  Dims shape(y->shape().begin(), y->shape().end() - 2);
  for (const char label : rows) shape.push_back(a.size(label));
  for (const char label : columns) shape.push_back(b.size(label));
  return {call.reshape(y, shape), batch + rows + columns};
}

Values einsum(const Call& call) {
  std::string equation(call.text("equation"));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow);
  const Values& inputs = call.all_inputs();
  require(std::ranges::count(left, ',') + 1 == inputs.size(), "its equation {} does not have {} inputs",
          quote_if_needed(equation), inputs.size());

  std::vector<Term> terms;
  int64_t widest_ellipsis = 0;
  size_t start = 0;
  for (Value* x : inputs) {
    const std::string text = left.substr(start, left.find(',', start) - start);
    start += text.size() + 1;
    const int64_t ellipsis_rank = x->rank() - std::ranges::count_if(text, is_letter);
    const Labels labels = parse_labels(text, ellipsis_rank);
    require(labels.size() == x->rank(), "{} does not fit an input of {} dimensions", quote_if_needed(text), x->rank());
    widest_ellipsis = std::max(widest_ellipsis, ellipsis_rank);
    terms.push_back(take_diagonals(call, {x, labels}));
  }
  const Labels output =
      parse_labels(arrow == std::string::npos ? implicit_output(left) : equation.substr(arrow + 2), widest_ellipsis);
  check_rank(output.size());

  // needed[i] has the labels of the output and of the terms from i on.
  std::vector<Labels> needed(terms.size() + 1, output);
  for (size_t i = terms.size(); i-- > 0;) needed[i] = needed[i + 1] + those(terms[i].labels, needed[i + 1], false);
  Term result = sum_all_but(call, terms.front(), needed[1]);
  for (size_t i = 1; i < terms.size(); ++i) {
    result = multiply(call, result, sum_all_but(call, terms[i], result.labels + needed[i + 1]), needed[i + 1]);
  }
  require(std::ranges::is_permutation(result.labels, output),
          "the output of its equation {} repeats a letter, or has one that no input has", quote_if_needed(equation));
  return {arranged(call, result, output)};
}

}  // namespace

Lowerings einsum_lowerings() {
  return {
      {"Einsum", widened_bits<einsum>, kAnyNumber, "equation"},
  };
}

}  // namespace offramp::onnx
