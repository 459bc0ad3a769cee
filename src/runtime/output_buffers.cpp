#include "runtime/output_buffers.h"

#include <algorithm>

#include "base/elements.h"
#include "base/error.h"
#include "base/text.h"
#include "runtime/plan.h"

namespace offramp {
namespace {

bool share_memory(std::span<const std::byte> bytes, const void* other, size_t size) {
  const auto first = reinterpret_cast<uintptr_t>(bytes.data());
  const auto second = reinterpret_cast<uintptr_t>(other);
  return std::max(first, second) < std::min(first + bytes.size(), second + size);
}

bool overlaps_an_input(std::span<const std::byte> bytes, const std::vector<NamedTensor>& inputs) {
  const auto overlaps = [&](const Tensor& tensor) { return share_memory(bytes, tensor.data(), tensor.byte_size()); };
  return std::ranges::any_of(inputs, [&](const NamedTensor& input) {
    return overlaps(input.tensor) || (input.sequence && std::ranges::any_of(*input.sequence, overlaps));
  });
}

}  // namespace

OutputBuffers::OutputBuffers(const Interface& interface, const std::vector<OutputBuffer>& buffers,
                             const std::vector<NamedTensor>& inputs)
    : destinations_(buffers.empty() ? 0 : interface.output_tensor_count()) {
  for (const OutputBuffer& buffer : buffers) {
    const Interface::OutputPlace place = interface.place_for_buffer(buffer.name);
    if (!buffer.bytes.data() && !buffer.bytes.empty()) {
      fail(ErrorCode::invalid_input, "the buffer for the output {} is null", quote_if_needed(buffer.name));
    }
    for (const Target& other : targets_) {
      if (other.place.index == place.index) {
        fail(ErrorCode::invalid_input, "the output {} is given two buffers", quote_if_needed(buffer.name));
      }
      if (share_memory(other.buffer->bytes, buffer.bytes.data(), buffer.bytes.size())) {
        fail(ErrorCode::invalid_input, "the buffers for the outputs {} and {} overlap",
             quote_if_needed(other.buffer->name), quote_if_needed(buffer.name));
      }
    }
    targets_.push_back({&buffer, place});
    if (!overlaps_an_input(buffer.bytes, inputs)) destinations_[place.index] = buffer.bytes;
  }
}

std::vector<Tensor> OutputBuffers::deliver(std::vector<Tensor> outputs) const {
  const auto is_absent = [&](const Target& target) {
    return target.place.optional && to_ints(outputs[target.place.index + 1]).front() == 0;
  };
  for (const Target& target : targets_) {
    const Tensor& output = outputs[target.place.index];
    if (output.byte_size() <= target.buffer->bytes.size() || is_absent(target)) continue;
    throw Stopped(
        ErrorCode::invalid_input,
        fmt::format("the output {} is {} and needs {} bytes; its buffer has {}", quote_if_needed(target.buffer->name),
                    to_string(type_of(output)), output.byte_size(), target.buffer->bytes.size()));
  }
  for (const Target& target : targets_) {
    Tensor& output = outputs[target.place.index];
    if (!destinations_[target.place.index].empty() || is_absent(target)) continue;
    const View view{output.dtype(), output.shape(), static_cast<const std::byte*>(output.data())};
    output = view.move_to(target.buffer->bytes.data());
  }
  return outputs;
}

bool lie_over_inputs(const std::vector<OutputBuffer>& buffers, const std::vector<NamedTensor>& inputs) {
  return std::ranges::any_of(buffers,
                             [&](const OutputBuffer& buffer) { return overlaps_an_input(buffer.bytes, inputs); });
}

}  // namespace offramp
