#include <cstring>
#include <utility>

#include "base/memory.h"
#include "cpu/attention/attention.h"
#include "cpu/attention/mask_steps.h"
#include "cpu/evaluate.h"
#include "cpu/prepare.h"

namespace offramp::cpu {
namespace {

constexpr int64_t kBandScores = int64_t{1} << 18;
/// Each band reads all the keys and values again.
constexpr int64_t kLeastBandQueries = 192;

/// Every operand, as it is for all the queries.
std::vector<Slot> whole_operands(const MaskSteps& masks, const Signature& signature) {
  std::vector<Operand> given;
  std::vector<const Operand*> inputs;
  given.reserve(signature.inputs.size());
  for (const Slot& slot : signature.inputs) {
    given.push_back(slot.value ? constant_operand(slot.value)
                               : Operand{{slot.dtype, {slot.shape.begin(), slot.shape.end()}}});
    inputs.push_back(slot.present ? &given.back() : nullptr);
  }
  std::vector<Operand> made;
  attention_operands(masks, inputs, made);
  std::vector<Slot> slots = signature.inputs;
  for (const Operand& operand : made) slots.push_back(to_slot(&operand, false));
  return slots;
}

/// The mask's steps and then the attention, for some number of queries.
class QueryBand {
 public:
  QueryBand(const ops::Attention& op, const MaskSteps& masks, const Signature& signature, int64_t queries)
      : query_stride_(signature.inputs[kQueries].shape[1] == 1 ? 0 : signature.inputs[kQueries].strides()[1]),
        output_stride_(signature.outputs[0].strides()[1]) {
    std::vector<Slot> slots = whole_operands(masks, signature);
    for (size_t operand = 0; operand < slots.size(); ++operand) {
      Slot& slot = slots[operand];
      places_.push_back({.input = operand});
      const bool is_cut = operand >= kScoreBias && slot.rank() >= 2 && slot.shape.end()[-2] > queries;
      if (!is_cut) continue;
      const int64_t rows = std::exchange(slot.shape.end()[-2], queries);
      slot = {.present = true, .dtype = slot.dtype, .shape = slot.shape};
      if (operand >= signature.inputs.size()) continue;
      places_[operand] = reserve(slot);
      cuts_.push_back({operand, element_count(slot.shape, 0, slot.shape.size() - 2), rows, queries,
                       byte_size(slot.dtype, slot.shape.back())});
    }

    size_t result = signature.inputs.size();
    for (const MaskSteps::Step& step : masks.steps) {
      Signature own{{}, {slots[result]}, signature.kernels, signature.threads, signature.memo};
      for (const size_t input : step.inputs) own.inputs.push_back(slots[input]);
      Kernel kernel = prepare_op(step.op, {}, own);
      places_[result] = kernel.view_offset ? places_[step.inputs[0]] : reserve(slots[result]);
      if (!kernel.view_offset) add_stage(std::move(kernel), step.inputs, result);
      ++result;
    }

    Signature own{{}, signature.outputs, signature.kernels, signature.threads, signature.memo};
    const std::vector<size_t> inputs{kQueries, kKeys, kValues, masks.results[0].value_or(kScoreBias),
                                     masks.results[1].value_or(kScoreMask)};
    for (const size_t input : inputs) own.inputs.push_back(slots[input]);
    add_stage(prepare_attention(op, own, queries), inputs, 0);
  }

  const std::string& name() const { return stages_.back().kernel.name; }
  size_t scratch_bytes() const { return operand_bytes_ + stage_bytes_; }

  void run(const Call& call, int64_t first_query) const {
    for (const Cut& cut : cuts_) {
      for (int64_t matrix = 0; matrix < cut.matrices && cut.row_bytes > 0; ++matrix) {
        std::memcpy(call.scratch + places_[cut.input].offset + matrix * cut.band_rows * cut.row_bytes,
                    call.input<std::byte>(cut.input) + (matrix * cut.rows + first_query) * cut.row_bytes,
                    cut.band_rows * cut.row_bytes);
      }
    }
    for (const Stage& stage : stages_) {
      std::array<const void*, kScoreMask + 1> inputs{};
      for (size_t i = 0; i < stage.inputs.size(); ++i) {
        const Place& place = places_[stage.inputs[i]];
        inputs[i] = place.input ? call.inputs[*place.input] : call.scratch + place.offset;
      }
      void* output = call.scratch + places_[stage.result].offset;
      if (&stage == &stages_.back()) {
        inputs[kQueries] = call.input<float>(kQueries) + first_query * query_stride_;
        output = call.output<float>() + first_query * output_stride_;
      }
      stage.kernel.run({inputs.data(), &output, call.scratch + operand_bytes_, call.pool});
    }
  }

 private:
  /// One of the call's inputs, or else a part of its scratch.
  struct Place {
    std::optional<size_t> input;
    size_t offset = 0;
  };

  /// An input with a row for each query, from which the band's rows are copied.
  struct Cut {
    size_t input;
    int64_t matrices;
    int64_t rows;
    int64_t band_rows;
    size_t row_bytes;
  };

  struct Stage {
    Kernel kernel;
    std::vector<size_t> inputs;
    size_t result;
  };

  Place reserve(const Slot& slot) {
    const size_t offset = operand_bytes_;
    operand_bytes_ += round_up(static_cast<int64_t>(byte_size(slot.dtype, slot.size())), kAlignment);
    check_fits_in_memory(operand_bytes_);
    return {.offset = offset};
  }

  void add_stage(Kernel kernel, const std::vector<size_t>& inputs, size_t result) {
    stage_bytes_ = std::max(stage_bytes_, kernel.scratch_bytes);
    stages_.push_back({std::move(kernel), inputs, result});
  }

  int64_t query_stride_;
  int64_t output_stride_;
  std::vector<Place> places_;
  std::vector<Cut> cuts_;
  std::vector<Stage> stages_;
  size_t operand_bytes_ = 0;
  size_t stage_bytes_ = 0;
};

}  // namespace

Kernel prepare_banded_attention(const ops::Attention& op, const MaskSteps& masks, const Signature& signature) {
  const int64_t queries = signature.outputs[0].shape[1];
  const int64_t keys = std::max<int64_t>(signature.inputs[kKeys].shape[1], 1);
  const int64_t height = std::min(std::max(round_up(kBandScores / keys, 64), kLeastBandQueries), queries);
  const int64_t last_start = (queries - 1) / height * height;
  const auto last = std::make_shared<QueryBand>(op, masks, signature, queries - last_start);
  const auto others = last_start > 0 ? std::make_shared<QueryBand>(op, masks, signature, height) : last;
  const auto run = [=](const Call& call) {
    for (int64_t first = 0; first < last_start; first += height) others->run(call, first);
    last->run(call, last_start);
  };
  return {"banded " + others->name(), run, std::max(others->scratch_bytes(), last->scratch_bytes())};
}

}  // namespace offramp::cpu
