#include "runtime/variants.h"

#include <algorithm>
#include <utility>

namespace offramp {
namespace {

/// Each has packed weights of its own.
constexpr size_t kMostVariants = 4;

}  // namespace

bool assumes_a_rank(const Program& program) {
  return any_step(program, [](const Program&, const Step& step) { return is_one_of<ops::Check>(step.op); });
}

Variants::Variants(CompiledEntry& general, Compile compile)
    : general_(general), compile_(std::move(compile)), fixes_ones_(assumes_a_rank(general.program)) {}

Variants::Variant Variants::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

InputSizes Variants::sizes_for(const std::vector<Tensor>& inputs) const {
  const Program& program = general_.program;
  InputSizes sizes;
  std::map<std::string, bool> misfits;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const ProgramTensor& declared = program.tensors()[program.inputs()[index]];
    for (size_t axis = 0; axis < declared.type.shape.size(); ++axis) {
      const auto symbol = declared.type.shape[axis].symbol_name();
      if (!symbol) continue;
      const auto [misfit, is_new] = misfits.try_emplace(*symbol);
      if (is_new) misfit->second = general_.interface.misfit(*symbol, inputs) != nullptr;
      if (fixes_ones_ && inputs[index].shape()[axis] == 1) {
        sizes.push_back({declared.name, axis, 1});
      } else if (misfit->second) {
        sizes.push_back({declared.name, axis, std::nullopt});
      }
    }
  }
  return sizes;
}

Variants::Variant Variants::find(const std::vector<Tensor>& inputs) {
  const std::lock_guard lock(mutex_);
  if (kept_.empty()) return nullptr;
  const auto found = std::ranges::find(kept_, sizes_for(inputs), &Kept::sizes);
  latest_ = found == kept_.end() ? nullptr : found->variant;
  return latest_;
}

Variants::Variant Variants::compile_for(const std::vector<Tensor>& inputs, size_t choice) const {
  const InputSizes sizes = sizes_for(inputs);
  if (sizes.empty() || sizes.size() > kMostChangedSizes || general_.interface.has_variables()) return nullptr;
  try {
    return compile_(sizes, choice);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::limit) throw;
    return nullptr;
  }
}

void Variants::keep(const std::vector<Tensor>& inputs, const Variant& variant) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(latest_, variant) == variant) return;
  InputSizes sizes = sizes_for(inputs);
  if (std::ranges::count(kept_, sizes, &Kept::sizes) == 0) kept_.push_back({std::move(sizes), variant});
  if (kept_.size() > kMostVariants) kept_.pop_front();
}

bool Variants::shed(Shedding shedding) {
  const std::lock_guard lock(mutex_);
  bool freed = general_.placements.shed(shedding);
  for (const Kept& kept : kept_) freed |= kept.variant->placements.shed(shedding);
  return freed;
}

}  // namespace offramp
