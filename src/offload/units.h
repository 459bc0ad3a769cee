#pragma once

#include "offload/encodings.h"
#include "offload/masks.h"

namespace offramp::offload {

/// What goes to one device as a whole: a step and, where it is quantised, the clamps and the Quantize after it.
struct Unit {
  /// The first does the work.
  std::vector<const Step*> steps;
  /// Whether it only moves, converts or counts. A device gains nothing from that alone, and it is no fallback on the
  /// CPU.
  bool light = false;
  /// Why no delegate is asked about it, or "".
  std::string obstacle{};
  /// Why none that has 16-bit floats is, or "".
  std::string half_hazard{};

  const Step& step() const { return *steps.front(); }
};

/// A program, as placement sees it.
///
/// A Dequantize with constant scales belongs to no unit, nor does a step that works on dequantised constants. Such a
/// *shared* step is repeated wherever its result is read, so that only integers pass between devices.
class Units {
 public:
  explicit Units(Program program);
  Units(const Units&) = delete;

  const Program& program() const { return program_; }
  const Masks& masks() const { return masks_; }
  const Encodings& encodings() const { return encodings_; }
  size_t size() const { return units_.size(); }
  const Unit& operator[](size_t unit) const { return units_[unit]; }
  /// For each unit, those whose results it reads. They come before it.
  const std::vector<std::vector<size_t>>& producers() const { return producers_; }

  /// The shared step that makes the tensor, or null.
  const Step* shared_step(TensorId tensor) const { return tensor == kAbsent ? nullptr : shared_steps_[tensor]; }
  /// The results of these units, which are ascending, that others read or that the program gives.
  std::vector<TensorId> results_of(const std::vector<size_t>& members) const;

  /// The tensor itself or, for a shared step's result, the one that it is made from.
  TensorId origin(TensorId tensor) const;

  /// The nodes of the model file that the unit stands for.
  std::vector<std::string> sources(size_t unit) const;
  int64_t flops(size_t unit) const;

 private:
  void find_shared_steps();
  void add_unit(Unit unit);
  void keep_indices_checked(const Step& step);

  const Program program_;
  Masks masks_;
  Encodings encodings_;
  std::vector<Unit> units_;
  std::vector<std::vector<size_t>> producers_;
  /// These four are by tensor.
  std::vector<const Step*> shared_steps_;
  std::vector<std::optional<size_t>> makers_;
  std::vector<std::vector<size_t>> readers_;
  std::vector<bool> outputs_;
};

/// The sizes that the indices of a step must stay below: one, or one for each place on their last axis.
Ints index_bounds(const Step& step, const Program& program);

}  // namespace offramp::offload
