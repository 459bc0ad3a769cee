#pragma once

#include "offload/device.h"
#include "offload/layout.h"
#include "program/program.h"

namespace offramp::offload {

/// Asks a device about nodes, once for each that differs.
class Support {
 public:
  explicit Support(Device& device) : device_(device) {}

  Device& device() const { return device_; }
  /// Throws `device`, with the reason, unless it takes them. Each feeds the next.
  void require(const std::vector<delegate::Node>& nodes);

 private:
  Device& device_;
  std::unordered_map<std::string, std::optional<std::string>> refusals_;
};

struct Translation {
  /// Complete only if nothing is refused. Its inputs are the program's, in order, but for any that no node reads.
  delegate::Graph graph;
  /// The reasons, by the steps' places.
  std::map<size_t, std::string> refusals;
};

/// An excerpt as the device takes it: each quantised group on integers if it can be, and otherwise step by step.
/// Throws where decomposing a refused step could not help.
Translation translate(const Program& program, const ChannelsFirst& layout, Support& support);

}  // namespace offramp::offload
