#include "runtime/variants.h"

#include <algorithm>
#include <utility>

namespace offramp {
namespace {

/// Each has packed weights of its own.
constexpr size_t kMostVariants = 4;
/// The work of making one grows with the square of the sizes that it changes.
constexpr size_t kMostChangedSizes = 4096;

/// An importer leaves a check wherever it has had to assume a rank.
bool has_check(const Program& program) {
  return std::ranges::any_of(program.steps(), [](const Step& step) {
    return std::holds_alternative<ops::Check>(step.op) ||
           std::ranges::any_of(step.bodies, [](const auto& body) { return has_check(*body); });
  });
}

}  // namespace

Variants::Variants(CompiledEntry& general, Compile compile)
    : general_(general), compile_(std::move(compile)), fixes_ones_(has_check(general.program)) {}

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

std::vector<InputSizes> likely_variants(const Program& general) {
  constexpr size_t kMostLikely = 64;
  std::map<std::string, InputSizes> by_symbol;
  size_t dynamic_sizes = 0;
  for (const TensorId input : general.inputs()) {
    const ProgramTensor& declared = general.tensors()[input];
    for (size_t axis = 0; axis < declared.type.shape.size(); ++axis) {
      const auto symbol = declared.type.shape[axis].symbol_name();
      if (!symbol) continue;
      if (++dynamic_sizes > kMostChangedSizes) return {};
      by_symbol[*symbol].push_back({declared.name, axis});
    }
  }
  InputSizes tied;
  std::vector<InputSizes> variants(1);
  const bool fixes_ones = has_check(general);
  for (auto& [symbol, places] : by_symbol) {
    if (places.size() > 1) tied.insert(tied.end(), places.begin(), places.end());
    for (InputSize& place : places) place.size = 1;
    if (variants.size() >= kMostLikely) continue;
    // Every subset of the first few symbols, and each of the others alone.
    constexpr size_t kMostSubsets = 16;
    for (size_t i = 0, known = variants.size(); fixes_ones && i < known && (i == 0 || known < kMostSubsets); ++i) {
      InputSizes more = variants[i];
      more.insert(more.end(), places.begin(), places.end());
      variants.push_back(std::move(more));
    }
  }
  for (size_t i = 0, known = variants.size(); i < known; ++i) {
    InputSizes more = variants[i];
    for (const InputSize& place : tied) {
      if (std::ranges::count(more, InputSize{place.input, place.axis, 1}) == 0) more.push_back(place);
    }
    if (more != variants[i]) variants.push_back(std::move(more));
  }
  variants.erase(variants.begin());
  return variants;
}

}  // namespace offramp
