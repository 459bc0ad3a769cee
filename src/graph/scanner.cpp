#include "graph/scanner.h"

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <new>

#include "base/limits.h"
#include "base/text.h"
#include "base/watch.h"

namespace offramp {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

template <class T>
T read_real(std::string_view text, T (*read)(const char*, char**, locale_t)) {
  static auto* const kPlainLocale = [] {
    auto* const locale = newlocale(LC_ALL_MASK, "C", nullptr);
    return locale ? locale : throw std::bad_alloc();
  }();
  const std::string terminated(text);
  char* end = nullptr;
  errno = 0;
  const T value = read(terminated.c_str(), &end, kPlainLocale);
  const bool overflows = errno == ERANGE && std::isinf(value);
  require(!text.empty() && end == terminated.c_str() + text.size() && !overflows, "found '{}'; expected a number",
          text);
  return value;
}

}  // namespace

char Scanner::peek() {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r"), rest_.size()));
  return rest_.empty() || rest_.front() == '#' ? '\0' : rest_.front();
}

bool Scanner::accept(char c) {
  if (peek() != c) return false;
  rest_.remove_prefix(1);
  return true;
}

void Scanner::expect(char c) { require(accept(c), "found '{}'; expected '{}'", rest_, c); }

void Scanner::expect_end() { require(peek() == '\0', "found '{}'; expected the end of the line", rest_); }

std::string_view Scanner::take_while(bool (*belongs)(char)) {
  peek();
  const std::string_view taken = rest_.substr(0, std::ranges::find_if_not(rest_, belongs) - rest_.begin());
  rest_.remove_prefix(taken.size());
  return taken;
}

std::string Scanner::name() {
  if (!accept('"')) {
    const std::string_view bare = take_while(is_name_character);
    require(!bare.empty(), "found '{}'; expected a name", rest_);
    return std::string(bare);
  }
  std::string text;
  while (!rest_.empty() && rest_.front() != '"') {
    unsigned byte = static_cast<unsigned char>(rest_.front());
    const bool escaped = byte == '\\';
    if (escaped) {
      const bool whole = rest_.size() >= 4 && rest_[1] == 'x' &&
                         std::from_chars(rest_.data() + 2, rest_.data() + 4, byte, 16).ptr == rest_.data() + 4;
      require(whole, "found '{}'; expected \\x and two hexadecimal digits", rest_.substr(0, 4));
    }
    text += static_cast<char>(byte);
    rest_.remove_prefix(escaped ? 4 : 1);
  }
  expect('"');
  return text;
}

std::string_view Scanner::number_text() {
  return take_while([](char c) { return is_name_character(c) || c == '-' || c == '+'; });
}

Dim Scanner::factor() {
  stop_if_asked();
  if (is_digit(peek())) return number<int64_t>(take_while(is_digit));
  const std::string word = name();
  if (peek() != '(') return Dim::symbol(word);
  Dim (*function)(const Dim&, const Dim&) = nullptr;
  if (word == "div") function = floor_div;
  if (word == "min") function = min;
  if (word == "max") function = max;
  if (word == "broadcast") function = broadcast;
  require(function != nullptr, "found '{}'; expected div, min, max or broadcast", word);
  if (++depth_ > kDeepestNesting) fail(ErrorCode::limit, "a size is nested more than {} deep", kDeepestNesting);
  const Dims arguments = list('(', ')', [&] { return dim(); });
  --depth_;
  require(arguments.size() >= 2, "{} needs two arguments", word);
  Dim result = arguments.front();
  for (size_t i = 1; i < arguments.size(); ++i) result = function(result, arguments[i]);
  return result;
}

Dim Scanner::term() {
  Dim result = 1;
  if (accept('-')) {
    // The least int64 has no positive counterpart, so a sign stays with its digits.
    result = is_digit(peek()) ? number<int64_t>("-" + std::string(take_while(is_digit))) : factor() * -1;
  } else {
    result = factor();
  }
  while (accept('*')) result = result * factor();
  return result;
}

Dim Scanner::dim() {
  Dim result = term();
  while (accept('+') || peek() == '-') result = result + term();
  return result;
}

Dims Scanner::dims() {
  return list('[', ']', [&] { return dim(); });
}

Ints Scanner::ints() {
  return list('[', ']', [&] { return number<int64_t>(number_text()); });
}

Type Scanner::type() {
  const std::string word = name();
  const auto* found = std::ranges::find(kDTypeNames, word);
  require(found != kDTypeNames.end(), "found '{}'; expected an element type", word);
  Type result{static_cast<DType>(found - kDTypeNames.begin()), dims()};
  check_rank(result.shape.size());
  return result;
}

template <>
float Scanner::number<float>(std::string_view text) {
  return read_real(text, strtof_l);
}

template <>
double Scanner::number<double>(std::string_view text) {
  return read_real(text, strtod_l);
}

}  // namespace offramp
