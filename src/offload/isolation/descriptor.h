#pragma once

#include <unistd.h>

#include <utility>

namespace offramp::offload::isolation {

/// Owns a file descriptor, unless that is negative.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  /// In a forked process, which may have closed it and given its number to another file.
  void abandon() { number_ = -1; }

 private:
  int number_;
};

/// Trades a new descriptor for one with a higher number. A caller may have closed its standard streams and still print
/// to them. Throws `io`, with `errno`, for a negative one.
Descriptor lift(int number);

}  // namespace offramp::offload::isolation
