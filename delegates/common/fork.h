#pragma once

#include <unistd.h>

#include <atomic>
#include <string>

#include "offramp/delegate/device.h"
#include "offramp/delegate/library.h"

namespace offramp::delegate {

/// The process that first loaded a vendor's library. A driver's threads and connections do not survive a fork, so in
/// any other a call to it would hang or abort.
class Home {
 public:
  explicit constexpr Home(const char* driver) noexcept : driver_(driver) {}

  bool is_left() const { return process_ != 0 && process_ != getpid(); }

  /// Throws in any other process.
  Library load(const std::string& path) {
    require_here();
    Library library(path);
    process_ = getpid();
    return library;
  }

  void require_here() const {
    if (!is_left()) return;
    throw std::runtime_error(std::string(driver_) + " cannot be used in a process that was forked after it was opened");
  }

  int32_t refuse(const offramp_host* host) const {
    return detail::guarded(host, [&] { require_here(); });
  }

 private:
  const char* driver_;
  std::atomic<pid_t> process_ = 0;
};

namespace detail {

template <const Home& home, auto function, class... Arguments>
int32_t call_at(const offramp_host* host, Arguments... arguments) {
  return home.is_left() ? home.refuse(host) : function(host, arguments...);
}

template <const Home& home, auto function>
void free_at(void* object) {
  if (!home.is_left()) function(object);
}

}  // namespace detail

/// As `make_table`. Away from `home`, a device that was inherited fails each call, and frees nothing.
template <class Derived, const Home& home>
constexpr offramp_delegate make_table_at(const char* name, const char* option_keys, const char* note) {
  offramp_delegate table = make_table<Derived>(name, option_keys, note);
  table.check = detail::call_at<home, detail::check>;
  table.compile = detail::call_at<home, detail::compile>;
  table.save = detail::call_at<home, detail::save>;
  table.load = detail::call_at<home, detail::load>;
  table.run = detail::call_at<home, detail::run>;
  table.release = detail::free_at<home, detail::release>;
  table.close = detail::free_at<home, detail::close>;
  return table;
}

}  // namespace offramp::delegate
