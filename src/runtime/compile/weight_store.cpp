#include "runtime/compile/weight_store.h"

#include <algorithm>
#include <limits>

#include "base/digest.h"
#include "base/elements.h"
#include "cpu/stored_packing.h"
#include "passes/optimise.h"
#include "runtime/compile/sample_plan.h"

namespace offramp {
namespace {

/// How far packings may take the file beyond the weights' own size. What does not fit is made when it is opened.
constexpr double kMostGrowth = 1.2;
constexpr double kMostGrowthByTransforms = 2.45;

/// The passes leave large weights' scales to the packing, from which they could not be recovered.
void fold_scales(Graph& graph) {
  graph.set_folder(passes::fold_within_ration);
  graph.rewrite_many([&](Node& node) -> Values {
    for (Graph& body : node.bodies) fold_scales(body);
    const bool is_known =
        std::ranges::all_of(node.inputs, [](const Value* input) { return !input || input->constant; });
    return is_known && node.outputs.size() == 1 ? graph.fold(node.op, node.inputs, {*node.output()}) : Values();
  });
}

/// Some packings of one tensor, which the file gets all or none of.
struct Candidate {
  size_t tensor;
  bool transformed;
  StoredTensor::Packings packings{};
  bool replaces_plain = false;
  int64_t growth = 0;
  int64_t plain_bytes = 0;
};

bool hold_all_of(const StoredTensor::Packings& packings, const StoredTensor& stored) {
  return stored.size() <= std::numeric_limits<int32_t>::max() &&
         identical(StoredTensor(stored.dtype(), stored.size(), {}, packings).plain(), stored.plain());
}

}  // namespace

Tensor WeightStore::store(const Tensor& constant) {
  const Tensor plain = cpu::plain_weights(constant);
  const std::string digest =
      Digest().add(plain.dtype()).add(plain.size()).add_bytes(plain.data(), plain.byte_size()).hex();
  release_mapped_pages(plain.data(), plain.byte_size());
  const auto [found, added] = by_digest_.try_emplace(digest, all_.size());
  if (added) all_.push_back(std::make_shared<StoredTensor>(plain));
  return StoredTensor::tensor(all_[found->second], constant.shape());
}

Program WeightStore::store(Graph graph) {
  fold_scales(graph);
  return with_constants(freeze(graph), [&](const Tensor& constant) { return store(constant); });
}

void WeightStore::pack(const Program& program, const kernels::Table& target, cpu::ThreadPool& pool) {
  const Executable executable(program, target, pool);
  for (const Tensor& constant : prepare_for_sample_sizes(executable)) read_plain_.insert(StoredTensor::of(constant));
}

void WeightStore::settle() {
  std::vector<Candidate> candidates;
  int64_t plain_total = 0;
  for (size_t i = 0; i < all_.size(); ++i) {
    const auto plain_bytes = static_cast<int64_t>(byte_size(all_[i]->dtype(), all_[i]->size()));
    plain_total += plain_bytes;
    for (const bool transformed : {false, true}) {
      Candidate own{.tensor = i, .transformed = transformed, .plain_bytes = plain_bytes};
      for (const auto& [key, packing] : all_[i]->packings()) {
        if (packing.pieces.view.empty() != transformed) continue;
        own.packings[key] = packing;
        for (const SharedBytes& part : {packing.weights, packing.index, packing.pieces, packing.rows}) {
          own.growth += static_cast<int64_t>(part.view.size());
        }
      }
      if (own.packings.empty()) continue;
      own.replaces_plain = !transformed && !read_plain_.contains(all_[i].get()) && hold_all_of(own.packings, *all_[i]);
      if (own.replaces_plain) own.growth -= plain_bytes;
      candidates.push_back(std::move(own));
    }
  }
  std::ranges::stable_sort(candidates, {}, [](const Candidate& own) {
    return std::pair(own.transformed, static_cast<double>(own.growth) / static_cast<double>(own.plain_bytes));
  });

  std::vector<StoredTensor::Packings> kept(all_.size());
  std::vector<bool> keeps_plain(all_.size(), true);
  int64_t total = plain_total;
  for (Candidate& own : candidates) {
    const double most = (own.transformed ? kMostGrowthByTransforms : kMostGrowth) * static_cast<double>(plain_total);
    if (static_cast<double>(total + own.growth) > most) continue;
    total += own.growth;
    kept[own.tensor].merge(own.packings);
    if (own.replaces_plain) keeps_plain[own.tensor] = false;
  }
  for (size_t i = 0; i < all_.size(); ++i) all_[i]->settle(std::move(kept[i]), keeps_plain[i]);
}

}  // namespace offramp
