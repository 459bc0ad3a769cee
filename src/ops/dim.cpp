#include "ops/dim.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/error.h"
#include "base/text.h"

namespace offramp {

/// A factor that arithmetic cannot look into. Its text identifies it, and orders it among the others.
struct Dim::Atom {
  Function function;
  std::string text;
  std::string name;
  std::vector<Dim> arguments;
  bool non_negative;
};

namespace {

/// Bounds the work that a model can cause by nesting and multiplying expressions.
constexpr size_t kLongestText = 300;
/// Likewise, the terms of a product before they are merged, and those of a quotient.
constexpr size_t kMostProductTerms = 256;
constexpr size_t kMostQuotientTerms = 16;

constexpr auto kText = [](const auto& atom) -> const std::string& { return atom->text; };

int64_t floor_quotient(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

}  // namespace

Dim Dim::symbol(std::string_view name) {
  // Each node that has the size compares and copies its name.
  constexpr size_t kLongestName = 4096;
  if (name.size() > kLongestName) {
    fail(ErrorCode::limit, "a size has a name of {} bytes; the most is {}", name.size(), kLongestName);
  }
  Dim dim;
  const auto atom = std::make_shared<Atom>(Atom{Function::symbol, quote_if_needed(name), std::string(name), {}, true});
  dim.terms_ = std::make_shared<std::vector<Term>>(1, Term{1, {atom}});
  return dim;
}

Dim Dim::unknown() {
  Dim dim;
  dim.terms_ = std::make_shared<std::vector<Term>>();
  return dim;
}

Dim Dim::apply(Function function, const std::vector<Dim>& arguments) {
  constexpr std::array kNames{"", "div", "min", "max", "broadcast"};
  std::vector<std::string> texts;
  for (const Dim& argument : arguments) {
    if (argument.is_unknown()) return unknown();
    texts.push_back(to_string(argument));
  }
  if (function != Function::div) std::ranges::sort(texts);
  const auto proved = std::ranges::count_if(arguments, &Dim::is_non_negative);
  const bool non_negative =
      function == Function::broadcast || proved == arguments.size() || (function == Function::max && proved > 0);
  const std::string text = kNames[static_cast<size_t>(function)] + ("(" + join(texts, ",") + ")");
  return sum({{1, {std::make_shared<Atom>(Atom{function, text, {}, arguments, non_negative})}}});
}

Dim Dim::sum(std::vector<Term> terms) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) {
    return std::ranges::lexicographical_compare(a.factors, b.factors, {}, kText, kText);
  });
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (merged.empty() || !std::ranges::equal(merged.back().factors, term.factors, {}, kText, kText)) {
      merged.push_back(std::move(term));
    } else if (__builtin_add_overflow(merged.back().coefficient, term.coefficient, &merged.back().coefficient)) {
      return unknown();
    }
  }
  Dim dim;
  if (!merged.empty() && merged.front().factors.empty()) dim.constant_ = merged.front().coefficient;
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0 || term.factors.empty(); });
  size_t length = 0;
  for (const Term& term : merged) {
    for (const auto& atom : term.factors) length += atom->text.size() + 1;
  }
  if (length > kLongestText) return unknown();
  if (!merged.empty()) dim.terms_ = std::make_shared<std::vector<Term>>(std::move(merged));
  return dim;
}

std::vector<Dim::Term> Dim::expanded() const {
  std::vector<Term> terms = terms_ ? *terms_ : std::vector<Term>{};
  if (constant_ != 0) terms.push_back({constant_, {}});
  return terms;
}

const Dim::Atom* Dim::lone_atom() const {
  if (!terms_ || terms_->size() != 1 || constant_ != 0) return nullptr;
  const Term& term = terms_->front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

bool Dim::is_non_negative() const {
  if (is_static()) return constant_ >= 0;
  return !is_unknown() && constant_ >= 0 && std::ranges::all_of(*terms_, [](const Term& term) {
    return term.coefficient > 0 && std::ranges::all_of(term.factors, &Atom::non_negative);
  });
}

std::optional<std::string> Dim::symbol_name() const {
  const Atom* atom = lone_atom();
  if (!atom || atom->function != Function::symbol) return std::nullopt;
  return atom->name;
}

Dim Dim::substitute(const std::function<Dim(const std::string&)>& lookup) const {
  if (is_static() || is_unknown()) return *this;
  const auto evaluate = [&](const Atom& atom) {
    if (atom.function == Function::symbol) return lookup(atom.name);
    constexpr std::array kFunctions{floor_div, min, max, broadcast};
    Dim result = atom.arguments.front().substitute(lookup);
    for (size_t i = 1; i < atom.arguments.size(); ++i) {
      result = kFunctions[static_cast<size_t>(atom.function) - 1](result, atom.arguments[i].substitute(lookup));
    }
    return result;
  };
  Dim total = constant_;
  for (const Term& term : *terms_) {
    Dim product = term.coefficient;
    for (const auto& atom : term.factors) product = product * evaluate(*atom);
    total = total + product;
  }
  return total;
}

std::vector<std::string> Dim::symbols() const {
  std::vector<std::string> names;
  substitute([&](const std::string& name) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
    return Dim(1);
  });
  return names;
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_ || a.is_unknown() || b.is_unknown()) return false;
  if (a.is_static() || b.is_static()) return a.is_static() == b.is_static();
  return std::ranges::equal(*a.terms_, *b.terms_, [](const Dim::Term& x, const Dim::Term& y) {
    return x.coefficient == y.coefficient && std::ranges::equal(x.factors, y.factors, {}, kText, kText);
  });
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (int64_t total = 0; a.is_static() && b.is_static()) {
    return __builtin_add_overflow(a.constant_, b.constant_, &total) ? Dim::unknown() : total;
  }
  std::vector<Dim::Term> terms = a.expanded();
  for (Dim::Term& term : b.expanded()) terms.push_back(std::move(term));
  return Dim::sum(std::move(terms));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (int64_t product = 0; a.is_static() && b.is_static()) {
    return __builtin_mul_overflow(a.constant_, b.constant_, &product) ? Dim::unknown() : product;
  }
  const std::vector<Dim::Term> left = a.expanded();
  const std::vector<Dim::Term> right = b.expanded();
  if (left.size() * right.size() > kMostProductTerms) return Dim::unknown();
  std::vector<Dim::Term> terms;
  for (const Dim::Term& x : left) {
    for (const Dim::Term& y : right) {
      Dim::Term& term = terms.emplace_back();
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient)) return Dim::unknown();
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), {}, kText, kText);
    }
  }
  return Dim::sum(std::move(terms));
}

std::optional<Dim> exact_div(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown() || b == 0) return std::nullopt;
  // Long division, by the term of `b` that has the most factors.
  const auto degree = [](const Dim::Term& term) { return term.factors.size(); };
  const Dim::Term divisor = std::ranges::max(b.expanded(), {}, degree);
  const auto divides = [&](const Dim::Term& term) {
    return term.coefficient != std::numeric_limits<int64_t>::min() && term.coefficient % divisor.coefficient == 0 &&
           std::ranges::includes(term.factors, divisor.factors, {}, kText, kText);
  };
  Dim quotient = 0;
  Dim rest = a;
  for (size_t round = 0; rest != 0; ++round) {
    std::vector<Dim::Term> terms = rest.expanded();
    std::erase_if(terms, std::not_fn(divides));
    if (terms.empty() || round == kMostQuotientTerms) return std::nullopt;
    const Dim::Term leading = std::ranges::max(terms, {}, degree);
    Dim::Term term{leading.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(leading.factors, divisor.factors, std::back_inserter(term.factors), {}, kText, kText);
    const Dim part = Dim::sum({term});
    quotient = quotient + part;
    rest = rest - part * b;
  }
  return quotient;
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown() || b == 0) return Dim::unknown();
  if (b == -1) return a * -1;
  if (a.is_static() && b.is_static()) return floor_quotient(a.constant_, b.constant_);
  if (const auto quotient = exact_div(a, b)) return *quotient;
  if (!b.is_static() || b.constant_ < 0) return Dim::apply(Dim::Function::div, {a, b});

  // Whole multiples of `b` move out of the division, which leaves each coefficient in it below `b`.
  std::vector<Dim::Term> multiples = a.expanded();
  for (Dim::Term& term : multiples) term.coefficient = floor_quotient(term.coefficient, b.constant_);
  Dim whole = Dim::sum(std::move(multiples));
  const Dim rest = a - whole * b;
  if (rest.is_static()) return whole;
  // div(div(x, m) + c, b) is div(x + c * m, m * b), so that a chain of strides stays one division.
  const Dim inner = rest - rest.constant_;
  if (const Dim::Atom* atom = inner.lone_atom(); atom && atom->function == Dim::Function::div) {
    const Dim& m = atom->arguments[1];
    if (m.is_static() && m.constant_ > 0) return whole + floor_div(atom->arguments[0] + m * rest.constant_, m * b);
  }
  return whole + Dim::apply(Dim::Function::div, {rest, b});
}

Dim min(const Dim& a, const Dim& b) {
  if (a.is_static() && b.is_static()) return std::min(a.constant_, b.constant_);
  if ((a - b).is_non_negative()) return b;
  return (b - a).is_non_negative() ? a : Dim::apply(Dim::Function::min, {a, b});
}

Dim max(const Dim& a, const Dim& b) {
  if (a.is_static() && b.is_static()) return std::max(a.constant_, b.constant_);
  if ((a - b).is_non_negative()) return a;
  return (b - a).is_non_negative() ? b : Dim::apply(Dim::Function::max, {a, b});
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_static()) return b.is_static() ? Dim::unknown() : a;
  if (b.is_static()) return b;
  // Nested broadcasts are one set of sizes, so that broadcasting again with any of them changes nothing.
  std::vector<Dim> sizes;
  for (const Dim* dim : {&a, &b}) {
    const Dim::Atom* atom = dim->lone_atom();
    for (const Dim& size : atom && atom->function == Dim::Function::broadcast ? atom->arguments : std::vector{*dim}) {
      if (std::ranges::find(sizes, size) == sizes.end()) sizes.push_back(size);
    }
  }
  // min(n, 512) is n or 1 wherever it broadcasts with n, as the slice of a table of positions does.
  const std::vector<Dim> all = sizes;
  std::erase_if(sizes, [&](const Dim& size) {
    const Dim::Atom* atom = size.lone_atom();
    if (!atom || atom->function != Dim::Function::min) return false;
    const auto caps = [&](const Dim& cap, const Dim& n) {
      return cap.is_static() && cap.constant_ >= 1 && std::ranges::find(all, n) != all.end();
    };
    return caps(atom->arguments[0], atom->arguments[1]) || caps(atom->arguments[1], atom->arguments[0]);
  });
  return sizes.size() == 1 ? sizes.front() : Dim::apply(Dim::Function::broadcast, sizes);
}

std::string to_string(const Dim& dim) {
  if (dim.is_static()) return std::to_string(dim.constant_);
  if (dim.is_unknown()) return "?";
  std::string text;
  for (const Dim::Term& term : dim.expanded()) {
    std::vector<std::string> parts;
    const bool unit = !term.factors.empty() && (term.coefficient == 1 || term.coefficient == -1);
    if (!unit) parts.push_back(std::to_string(term.coefficient));
    for (const auto& atom : term.factors) parts.push_back(atom->text);
    if (term.coefficient > 0 && !text.empty()) text += '+';
    if (term.coefficient < 0 && unit) text += '-';
    text += join(parts, "*");
  }
  return text;
}

}  // namespace offramp
