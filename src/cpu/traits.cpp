#include "cpu/traits.h"

#include "base/budget.h"
#include "base/error.h"

namespace offramp::cpu {

std::string typed_name(std::string_view algorithm, const Signature& signature) {
  return std::string(algorithm).append(" ").append(to_string(signature.inputs[0].dtype));
}

std::vector<size_t> every_input(const Signature& signature) {
  std::vector<size_t> inputs;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    if (signature.has_input(i)) inputs.push_back(i);
  }
  return inputs;
}

std::vector<size_t> inputs_like_output(const Signature& signature) {
  const Slot& output = signature.outputs[0];
  std::vector<size_t> inputs = every_input(signature);
  std::erase_if(inputs, [&](size_t i) {
    const Slot& input = signature.inputs[i];
    return input.size() != output.size() || bit_width(input.dtype) != bit_width(output.dtype);
  });
  return inputs;
}

Around around_axis(const Ints& shape, size_t axis) {
  return {element_count(shape, 0, axis), shape[axis], element_count(shape, axis + 1, shape.size())};
}

void check_kernel_shape(const Ints& shape) {
  int64_t room = kMostKernelElements;
  for (const int64_t size : shape) room /= std::max<int64_t>(size, 1);
  if (room == 0) fail(ErrorCode::limit, "a tensor of shape {} is too large to compute with", to_string(shape));
}

void check_kernel_sizes(const Signature& signature) {
  // An output may take none of the budget, as a view does, or that of an earlier plan's.
  const Budget::Scope whole_machine(nullptr);
  for (const Slot& output : signature.outputs) {
    check_fits_in_memory(byte_size(output.dtype, output.size()));
    check_kernel_shape(output.shape);
  }
  for (const Slot& input : signature.inputs) check_kernel_shape(input.shape);
}

}  // namespace offramp::cpu
