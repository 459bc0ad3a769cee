#include "runtime/compile/likely_variants.h"

#include <algorithm>

#include "runtime/variants.h"

namespace offramp {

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
  const bool fixes_ones = assumes_a_rank(general);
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
