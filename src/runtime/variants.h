#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "base/error.h"
#include "runtime/compiled_entry.h"

namespace offramp {

/// The work of making a variant grows with the square of the sizes that it changes.
constexpr size_t kMostChangedSizes = 4096;

/// An entry is compiled on two assumptions that a valid run may break: that sizes of one name are equal, and that no
/// rank depends on whether a dynamic size is 1. Such a run gets a variant: the model compiled again without them.
class Variants {
 public:
  using Variant = std::shared_ptr<CompiledEntry>;
  /// Gives one of the variants that may serve, and null after the last.
  using Compile = std::function<Variant(const InputSizes&, size_t choice)>;

  /// `general` must outlive it.
  Variants(CompiledEntry& general, Compile compile);

  /// Calls `action` with the general entry or, if that cannot take `inputs`, with a variant.
  template <class Action>
  auto run(const std::vector<Tensor>& inputs, const Action& action) {
    Variant variant = find(inputs);
    if (!variant) {
      try {
        general_.interface.check_sizes(inputs);
        return action(general_);
      } catch (const Error& error) {
        if (error.code() == ErrorCode::invalid_input) variant = compile_for(inputs, 0);
        if (!variant) throw;
      }
    }
    for (size_t choice = 1;; ++choice) {
      try {
        auto result = action(*variant);
        keep(inputs, variant);
        return result;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_input) throw;
        variant = compile_for(inputs, choice);
        if (variant) continue;
        // Sizes that differ are the likelier cause, and the clearer message.
        general_.interface.check_sizes(inputs);
        throw;
      }
    }
  }

  /// Null unless the latest run took a variant.
  Variant latest() const;
  /// As `Placements::shed`, for the general entry too.
  bool shed(Shedding shedding);

 private:
  struct Kept {
    InputSizes sizes;
    Variant variant;
  };

  InputSizes sizes_for(const std::vector<Tensor>& inputs) const;
  Variant find(const std::vector<Tensor>& inputs);
  /// Null where none could help.
  Variant compile_for(const std::vector<Tensor>& inputs, size_t choice) const;
  void keep(const std::vector<Tensor>& inputs, const Variant& variant);

  CompiledEntry& general_;
  const Compile compile_;
  const bool fixes_ones_;
  mutable std::mutex mutex_;
  /// Those that have run, the oldest first.
  std::deque<Kept> kept_;
  Variant latest_;
};

/// An importer leaves a check wherever it has had to.
bool assumes_a_rank(const Program& program);

}  // namespace offramp
