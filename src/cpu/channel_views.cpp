#include "cpu/channel_views.h"

#include "base/elements.h"

namespace offramp::cpu {
namespace {

/// Narrower parts would leave most of each vector empty in the loops that take them a row at a time.
constexpr int64_t kLeastChannels = 8;

class ViewFinder {
 public:
  ViewFinder(std::vector<LoweredStep>& steps, const Program& program)
      : steps_(steps),
        program_(program),
        makers_(program.tensors().size()),
        may_be_spaced_(makers_.size(), true),
        only_attended_(makers_.size(), true) {}

  void find() {
    for (const ProgramOutput& output : program_.outputs()) may_be_spaced_[output.tensor] = false;
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      makers_[step->outputs[0]] = &*step;
      step->views_channels = may_be_spaced_[step->outputs[0]] && (first_channel(*step) || keeps_runs(*step));
      for (size_t i = 0; i < step->inputs.size(); ++i) {
        if (step->inputs[i] == kAbsent) continue;
        if (!reads_spaced(*step, i)) may_be_spaced_[step->inputs[i]] = false;
        if (!is_one_of<ops::Attention>(step->op)) only_attended_[step->inputs[i]] = false;
      }
    }
    // From the last, since an earlier concat often joins some of the same tensors.
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      const auto* concat = std::get_if<ops::Concat>(&step->op);
      if (concat && concat->axis + 1 == shape_of(step->outputs[0]).size()) place_parts(*step);
    }
  }

 private:
  const Dims& shape_of(TensorId tensor) const { return program_.tensors()[tensor].type.shape; }

  /// Zero unless it is a float32 tensor with a fixed number of them.
  int64_t channels_of(TensorId tensor) const {
    const Type& type = program_.tensors()[tensor].type;
    const bool suits = type.dtype == DType::float32 && type.shape.size() > 1 && type.shape.back().is_static();
    return suits ? type.shape.back().value() : 0;
  }

  static bool writes_spaced(const LoweredStep& step) {
    return !step.integers && !step.result &&
           (is_one_of<ops::Conv, ops::ConvTranspose, ops::MatMul, ops::Pool, ops::Concat>(step.op) ||
            can_chain(step.op));
  }

  bool reads_spaced(const LoweredStep& step, size_t input) const {
    if (step.integers) return false;
    if (is_one_of<ops::Concat>(step.op) || can_chain(step.op)) return true;
    if (is_one_of<ops::Attention>(step.op)) return input < 3;
    if (is_one_of<ops::Reshape>(step.op)) return input == 0 && step.views_channels;
    if (is_one_of<ops::Slice, ops::Transpose>(step.op)) return input == 0;
    return writes_spaced(step) && (input == 0 || input == kResidualInput);
  }

  /// Of a slice that takes a run of channels, and all of every other axis.
  std::optional<int64_t> first_channel(const LoweredStep& step) const {
    if (!is_one_of<ops::Slice>(step.op) || step.result || channels_of(step.outputs[0]) < kLeastChannels)
      return std::nullopt;
    const Dims& shape = shape_of(step.inputs[0]);
    const Tensor& starts = program_.tensors()[step.inputs[1]].constant;
    const Tensor& strides = program_.tensors()[step.inputs[3]].constant;
    const int64_t channels = channels_of(step.inputs[0]);
    if (!starts || !strides || channels == 0 || to_ints(strides) != Ints(shape.size(), 1) ||
        !std::equal(shape.begin(), shape.end() - 1, shape_of(step.outputs[0]).begin())) {
      return std::nullopt;
    }
    const int64_t start = to_ints(starts).back();
    return std::max<int64_t>(start < 0 ? start + channels : start, 0);
  }

  /// Whether it is a reshape that leaves the last axis alone, or splits it into an attention's heads.
  bool keeps_runs(const LoweredStep& step) const {
    if (!is_one_of<ops::Reshape>(step.op) || step.result || channels_of(step.outputs[0]) == 0) return false;
    const Dims& shape = shape_of(step.outputs[0]);
    const int64_t channels = channels_of(step.inputs[0]);
    return shape.back() == channels || (only_attended_[step.outputs[0]] && shape.end()[-2] * shape.back() == channels);
  }

  /// The tensor that some of `inputs` are the slices of, in order and with nothing left out. Otherwise, the first.
  TensorId unsliced(std::span<const TensorId> inputs) const {
    const auto source = [&](TensorId input, int64_t channel) {
      const LoweredStep* maker = makers_[input];
      return maker && maker->views_channels && first_channel(*maker) == channel ? maker->inputs[0] : kAbsent;
    };
    const TensorId whole = source(inputs[0], 0);
    int64_t channel = 0;
    for (const TensorId input : inputs) {
      if (whole == kAbsent || source(input, channel) != whole) break;
      channel += channels_of(input);
      if (channel == channels_of(whole)) return whole;
    }
    return inputs[0];
  }

  /// Where the inputs are, if a later concat has put them side by side.
  std::optional<ChannelPlace> shared_place(const LoweredStep& concat) const {
    const LoweredStep* first = makers_[concat.inputs[0]];
    if (!first || !first->place || !may_be_spaced_[concat.outputs[0]]) return std::nullopt;
    ChannelPlace next = *first->place;
    for (const TensorId input : concat.inputs) {
      if (!makers_[input] || makers_[input]->place != next) return std::nullopt;
      next.first += channels_of(input);
    }
    return first->place;
  }

  void place_parts(LoweredStep& concat) {
    const auto is_fixed = [&](TensorId input) { return channels_of(input) > 0; };
    const TensorId output = concat.outputs[0];
    if (concat.result || !is_fixed(output) || !std::ranges::all_of(concat.inputs, is_fixed)) return;
    if (!concat.place) concat.place = shared_place(concat);
    const ChannelPlace own = concat.place.value_or(ChannelPlace{output, channels_of(output), 0});
    ChannelPlace next = own;
    for (size_t i = 0; i < concat.inputs.size(); next.first += channels_of(concat.inputs[i++])) {
      const TensorId part = unsliced(std::span(concat.inputs).subspan(i));
      LoweredStep* maker = makers_[part];
      if (!maker || maker->place || !writes_spaced(*maker) || !may_be_spaced_[part]) continue;
      if (channels_of(part) < kLeastChannels) continue;
      maker->place = next;
      concat.place = own;
    }
  }

  std::vector<LoweredStep>& steps_;
  const Program& program_;
  /// The step whose first output each tensor is.
  std::vector<LoweredStep*> makers_;
  std::vector<bool> may_be_spaced_;
  std::vector<bool> only_attended_;
};

}  // namespace

void find_channel_views(std::vector<LoweredStep>& steps, const Program& program) { ViewFinder(steps, program).find(); }

}  // namespace offramp::cpu
