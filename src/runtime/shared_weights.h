#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "cpu/lower.h"

namespace offramp {

/// Keeps one copy of equal weights, and of what the CPU packs from them, among all that a Session compiles. It keeps
/// nothing alive itself. Several threads may call it at once.
class SharedWeights {
 public:
  /// The same program, whose constants share their elements with equal ones of the programs before it.
  Program share(const Program& program);

  /// Gives each of the program's steps the Memo of an equal step, where one still lives.
  void share(std::vector<cpu::LoweredStep>& steps, const Program& program);

 private:
  /// A constant's elements, which live as long as a program refers to them.
  struct Elements {
    Tensor tensor;
    std::string digest;
  };

  Tensor shared(const Tensor& constant);
  std::string digest_of(const Tensor& constant) const;
  std::vector<std::string> identities(const Program& program) const;
  void forget_the_dead();

  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const Elements>> by_digest_;
  /// By address and size in bytes. It saves hashing them again for each set of shapes.
  std::map<std::pair<const void*, size_t>, std::weak_ptr<const Elements>> by_place_;
  std::map<std::string, std::weak_ptr<cpu::Memo>> memos_;
};

}  // namespace offramp
