#include "cpu/integer/group.h"
#include "cpu/traits.h"
#include "cpu/walk.h"

namespace offramp::cpu {

Kernel prepare(const ops::Binary& op, const IntegerGroup& group, const Signature& signature) {
  const Ints& shape = signature.outputs[0].shape;
  const Walk walk(shape, {signature.inputs[0].broadcast_strides(shape.size()),
                          signature.inputs[1].broadcast_strides(shape.size()), dense_strides(shape)});
  const bool multiplies = op.kind == ops::Binary::Kind::mul;
  const auto scaling = [&](size_t input, float divisor) {
    const Encoding& encoding = group.inputs[input];
    return kernels::Scaling{encoding.scale / divisor, encoding.unsigned_zero(), encoding.flip()};
  };
  const float step = group.output.scale;
  const std::array scalings{scaling(0, step), scaling(1, multiplies                          ? 1
                                                         : op.kind == ops::Binary::Kind::add ? step
                                                                                             : -step)};
  const auto combine = multiplies ? signature.kernels.integer.mul : signature.kernels.integer.add;
  const double a = 255.0 * std::abs(scalings[0].scale);
  const double b = 255.0 * std::abs(scalings[1].scale);
  const auto run = [=, rounding = group.rounding(multiplies ? a * b : a + b)](const Call& call) {
    walk.run(call.pool, 1, [&](const Block& block) {
      const auto rows = [&](size_t input) {
        return kernels::ByteRows{call.input<uint8_t>(input) + block.start[input], block.rows.strides[input],
                                 block.columns.strides[input] == 0, scalings[input]};
      };
      combine(rows(0), rows(1), rounding, call.output<uint8_t>() + block.start[2], block.rows.strides[2],
              block.rows.size, block.columns.size);
    });
  };
  return {.name = typed_name("vector", signature), .run = run, .may_overwrite = inputs_like_output(signature)};
}

Kernel prepare_table(const IntegerGroup& group, const Signature& signature) {
  const kernels::IntegerKernels& kernels = signature.kernels.integer;
  bool only_flips = true;
  for (int i = 0; i < 256; ++i) only_flips &= group.table[i] == (i ^ group.table[0]);
  const auto run = [&kernels, only_flips, table = group.table, size = signature.outputs[0].size()](const Call& call) {
    call.pool.run_ranges(size, 1, [&](int64_t begin, int64_t end, int) {
      const uint8_t* x = call.input<uint8_t>(0) + begin;
      uint8_t* y = call.output<uint8_t>() + begin;
      only_flips ? kernels.flip(table[0], x, y, end - begin) : kernels.look_up(table.data(), x, y, end - begin);
    });
  };
  return {.name = typed_name("table", signature), .run = run, .may_overwrite = {0}};
}

}  // namespace offramp::cpu
