#pragma once

#include "common/emitters.h"
#include "common/tensors.h"
#include "opencl/fusion.h"
#include "opencl/schedule.h"

namespace offramp::delegate::opencl {

/// The work-group of kernels that share nothing is no larger either, which suits Adreno's and Mali's waves.
constexpr size_t kUsualGroup = 64;

/// Adds graphs to a Schedule, which share its constants.
class Builder {
 public:
  Builder(Schedule& schedule, const Hardware& hardware) : hardware(hardware), schedule_(schedule) {}

  const Hardware& hardware;

  void add_graph(const Graph& graph);

  /// Null for an absent tensor. A constant that an emitter has made is given an id of -1.
  Slot slot(const Tensor& tensor);
  /// Gives `view` the memory of `source`.
  void alias(const Tensor& view, const Tensor& source) { slots_[view.id] = slot(source); }
  /// At least that many bytes of zeros.
  Slot zeros(size_t bytes);

  void add(Launch launch);
  /// What `make` writes to new memory: once for all where `source` is constant, and otherwise in each run.
  Slot derive(const Tensor& source, size_t bytes, const std::function<Launch(Slot to, Slot from)>& make);

 private:
  Slot add_storage(Storage storage);

  Schedule& schedule_;
  int64_t node_ = -1;
  /// By the ids of the present graph.
  std::map<int64_t, Slot> slots_;
  std::map<std::pair<const void*, size_t>, Slot> constants_;
  std::map<std::string, Slot> prepared_;
  Slot zeros_;
};

using Emitter = void (*)(Builder&, const Fused&);
using Emitters = EmitterTable<Emitter>::Family;

Emitters element_wise_emitters();
Emitters movement_emitters();
Emitters product_emitters();
Emitters set_emitters();
Emitters image_emitters();

inline bool is_one_of(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

/// Throws unless each of the node's inputs is of floats.
void require_reals(const Node& node);

}  // namespace offramp::delegate::opencl
