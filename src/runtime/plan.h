#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/budget.h"
#include "cpu/kernel.h"
#include "offload/region.h"
#include "program/program.h"
#include "runtime/arena.h"

namespace offramp {

struct Executable;

/// Where a tensor's bytes are during a run.
struct Location {
  enum class Space { fixed, frame, arena };
  Space space = Space::fixed;
  /// For `fixed`: memory that the plan keeps alive, or null for a tensor that is absent or empty.
  const void* address = nullptr;
  /// For `frame`: the input, the result of control flow or the Outlet whose address the run knows.
  /// For `arena`: the result that was given this memory, of which it may be a view or a part.
  TensorId tensor = kAbsent;
  size_t offset = 0;
};

/// What a plan knows of a tensor: its concrete type and, if that is known before the run, its value.
struct PlannedTensor : Operand {
  Location location;
  cpu::Spacing spacing;
  int past_uses = 0;
};

/// A tensor that passes into a body, or out of a plan.
struct PlacedTensor {
  DType dtype;
  Ints shape;
  Location location;
};

/// The same during a run. It owns nothing, so that making one allocates nothing.
struct View {
  DType dtype;
  std::span<const int64_t> shape;
  const std::byte* data;

  size_t bytes() const { return byte_size(dtype, element_count(shape)); }
  Tensor clone() const;
  /// A view of `destination`, to which it is copied unless it lies there.
  Tensor move_to(std::byte* destination) const;
};

struct PlannedStep {
  /// Has no `run` where the plan has left nothing to do, nor for control flow or a region.
  cpu::Kernel kernel;
  const offload::Region* region = nullptr;
  int64_t flops = 0;
  /// How many steps its kernel runs, ending with itself. The others have no `run`.
  size_t stages = 1;
  /// How much of the arena is in use while its kernel, region or bodies run.
  size_t live_bytes = 0;
  /// As in a Call.
  const cpu::Opening* next = nullptr;
  std::vector<Location> inputs;
  std::vector<Location> outputs;
  /// Control flow has these in their place. A size that only running it will tell is unknown.
  std::vector<PlacedTensor> arguments;
  std::vector<Type> results;
};

/// A result that is the whole of one of the program's outputs. Its steps reach it through the frame, so that each run
/// can choose between the caller's buffer and the arena.
struct Outlet {
  TensorId tensor;
  /// Its place in the arena.
  size_t offset;
  size_t bytes;
  size_t alignment = 1;
  size_t output = 0;
};

/// The shapes, memory and kernels for a run of consecutive steps. It cannot change, so threads share it.
///
/// Most models have one for each set of input shapes. Where what follows depends on data, the plan stops. The run gets
/// that far, and a next plan is made for what it has found.
struct Plan {
  enum class End {
    outputs,  ///< of the program
    values,   ///< The next step has parameters that are computed from data.
    shapes,   ///< The last step is control flow, whose results' shapes depend on data.
  };

  ~Plan();

  std::shared_ptr<const Plan> previous;
  size_t first_step = 0;
  std::vector<PlannedStep> steps;
  End end = End::outputs;
  /// The tensors that `end` speaks of, and where they are unless it is `shapes`.
  std::vector<TensorId> awaited;
  std::vector<PlacedTensor> handed;
  std::vector<Outlet> outlets;

  /// The tensors that later steps read.
  std::unordered_map<TensorId, PlannedTensor> live;
  /// The results of concats, which are given memory when the first of their parts is made.
  struct Whole {
    size_t offset;
    int64_t rows;
  };
  std::unordered_map<TensorId, Whole> wholes;
  /// The awaited values, and the results of the steps that were run while planning.
  std::vector<Tensor> settled;
  /// Of the constants that its kernels cannot read in place. Other plans share them.
  std::vector<std::shared_ptr<const Tensor>> aligned_copies;
  ArenaLayout arena;
  size_t scratch_bytes = 0;
  /// For the plan's own lists. Its tensors, and its kernels' tables, are charged apart.
  Claim claim;
};

/// The first plan for the inputs `given`, or the one after `previous` for the tensors that it awaits.
/// Throws `invalid_input`, naming the step, where the shapes do not fit the model.
std::shared_ptr<const Plan> make_plan(const Executable& executable, const std::shared_ptr<const Plan>& previous,
                                      std::span<const View> given);

}  // namespace offramp
