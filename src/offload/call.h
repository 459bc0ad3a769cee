#pragma once

#include <functional>
#include <string>
#include <vector>

#include "offload/spec.h"
#include "offramp/delegate/device.h"

namespace offramp::offload {

struct Event {
  std::string name;
  int64_t node;
  double value;
  std::string unit;
};

/// The host's side of one call into a delegate. It gathers what the delegate hands over.
struct DelegateCall : offramp_host {
  /// With `events` null, nobody listens.
  explicit DelegateCall(std::vector<Event>* events = nullptr);
  DelegateCall(const DelegateCall&) = delete;

  /// Unless `status` is success, throws the delegate's reason as `device` or, for an option, as `invalid_input`. Throws
  /// `limit` where either side has run out of memory.
  void check(int32_t status) const;
  /// The folder for the driver's own cache, or "".
  const std::string& give_folder();

  /// Makes the folder for the driver's own cache. Null, or gives "", where there is none.
  std::function<std::string()> make_folder;
  std::string folder;
  bool asked_for_folder = false;
  std::string reason;
  std::vector<delegate::Listing> devices;
  /// These three come from `open`. The name is "" until the delegate has been found.
  std::string name;
  bool can_save = false;
  delegate::Traits traits;
  std::string written;
  std::vector<Event>* events;
  /// Whether something that the delegate handed over is lost. No exception may pass through its code.
  bool ran_out_of_memory = false;
};

delegate::Traits read_traits(const offramp_traits& plain);

/// They point into `spec`.
std::vector<offramp_option> flat_options(const Spec& spec);

}  // namespace offramp::offload
