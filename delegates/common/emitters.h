#pragma once

#include <initializer_list>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace offramp::delegate {

/// A delegate's emitters, by the ops' names.
template <class Emitter>
class EmitterTable {
 public:
  /// Those of one file.
  using Family = std::map<std::string_view, Emitter>;

  /// `refusal` comes before the name of an op that has none.
  EmitterTable(const char* refusal, std::initializer_list<Family (*)()> families) : refusal_(refusal) {
    for (const auto family : families) emitters_.merge(family());
  }

  Emitter operator[](const std::string& op) const {
    const auto found = emitters_.find(op);
    if (found == emitters_.end()) throw std::runtime_error(refusal_ + op);
    return found->second;
  }

 private:
  const char* refusal_;
  Family emitters_;
};

}  // namespace offramp::delegate
