#include "runtime/shared_weights.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/digest.h"
#include "base/stored_tensor.h"

namespace offramp {
namespace {

/// For each tensor of a program, a text that equal constants have in common. It is empty where inputs decide the value.
using Identities = std::vector<std::string>;

void add_op_and_inputs(Digest& digest, const Step& step, const Identities& identities) {
  digest.add(op_name(step.op)).add(attribute_text(step.op)).add(step.inputs.size());
  for (const TensorId input : step.inputs) digest.add(input == kAbsent ? "absent" : identities[input]);
}

void add_quantisation(Digest& digest, const cpu::IntegerGroup& group) {
  for (const cpu::Encoding& input : group.inputs) digest.add(input.dtype).add(input.scale).add(input.zero);
  digest.add(group.output.dtype).add(group.output.scale).add(group.output.zero).add(group.least).add(group.greatest);
  digest.add(group.weight_scales).add(group.weight_zeros).add(group.biases).add(group.dynamic).add(group.table);
}

/// Stands for all that a step's kernels may make a Memo's entry from, but for shapes, which are in the entries' keys.
std::string memo_key(const cpu::LoweredStep& step, const Program& program, const Identities& identities) {
  Digest digest;
  add_op_and_inputs(digest, step, identities);
  // The reproducible kernels may pack in another way.
  digest.add(step.reproducible);
  if (step.weights) digest.add(identities[program.find_step(step.name)->inputs[1]]);
  if (step.integers) add_quantisation(digest, *step.integers);
  return digest.hex();
}

}  // namespace

Program SharedWeights::share(const Program& program) {
  const std::lock_guard lock(mutex_);
  forget_the_dead();
  return with_constants(program, [&](const Tensor& constant) { return shared(constant); });
}

void SharedWeights::share(std::vector<cpu::LoweredStep>& steps, const Program& program) {
  const std::lock_guard lock(mutex_);
  forget_the_dead();
  const Identities known = identities(program);
  const auto is_known = [&](TensorId input) { return input != kAbsent && !known[input].empty(); };
  for (cpu::LoweredStep& step : steps) {
    // A random op keeps its stream of draws in its Memo.
    if (!is_deterministic(step.op) || (!step.weights && std::ranges::none_of(step.inputs, is_known))) continue;
    std::weak_ptr<cpu::Memo>& earlier = memos_[memo_key(step, program, known)];
    if (std::shared_ptr<cpu::Memo> memo = earlier.lock()) step.memo = std::move(memo);
    earlier = step.memo;
  }
}

Tensor SharedWeights::shared(const Tensor& constant) {
  // Compiling has done this already.
  if (constant.size() == 0 || StoredTensor::of(constant)) return constant;
  const std::string digest = digest_of(constant);
  std::shared_ptr<const Elements> elements = by_digest_[digest].lock();
  if (!elements) {
    elements = std::make_shared<const Elements>(Elements{constant, digest});
    by_digest_[digest] = elements;
    by_place_[{constant.data(), constant.byte_size()}] = elements;
  }
  return Tensor::view(constant.dtype(), constant.shape(), elements->tensor.data(), elements);
}

std::string SharedWeights::digest_of(const Tensor& constant) const {
  if (const StoredTensor* stored = StoredTensor::of(constant)) return fmt::format("{}", fmt::ptr(stored));
  const auto found = by_place_.find({constant.data(), constant.byte_size()});
  if (const auto elements = found == by_place_.end() ? nullptr : found->second.lock()) return elements->digest;
  std::string digest = Digest().add_bytes(constant.data(), constant.byte_size()).hex();
  release_mapped_pages(constant.data(), constant.byte_size());
  return digest;
}

Identities SharedWeights::identities(const Program& program) const {
  Identities known(program.tensors().size());
  for (const TensorId id : program.constants()) {
    const Tensor& constant = program.tensors()[id].constant;
    known[id] = Digest().add(constant.dtype()).add(constant.shape()).add(digest_of(constant)).hex();
  }
  // Dequantised weights are not folded, and are known by how they are made.
  const auto varies = [&](TensorId input) { return input != kAbsent && known[input].empty(); };
  for (const Step& step : program.steps()) {
    if (step.outputs.size() != 1 || !is_deterministic(step.op) || std::ranges::any_of(step.inputs, varies)) continue;
    Digest digest;
    add_op_and_inputs(digest, step, known);
    known[step.outputs[0]] = digest.hex();
  }
  return known;
}

void SharedWeights::forget_the_dead() {
  const auto is_dead = [](const auto& entry) { return entry.second.expired(); };
  std::erase_if(by_digest_, is_dead);
  std::erase_if(by_place_, is_dead);
  std::erase_if(memos_, is_dead);
}

}  // namespace offramp
