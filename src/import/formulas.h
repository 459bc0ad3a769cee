#pragma once

#include "import/emitter.h"

// Formulas that several lowerings share, whatever the model's format.

namespace offramp {

/// One integer as a size. Where only the run knows it, it gets a symbol, and a negative one counts as zero.
Dim as_size(const Emitter& e, Value* x);

/// float64 as float32, for the ops that have no other kernel. Anything else, null too, stays as it is.
Value* single_precision(const Emitter& e, Value* x);

// These two take float32 as one op, and float64 step by step.
Value* softmax(const Emitter& e, Value* x, int64_t axis, bool log = false);
Value* layer_norm(const Emitter& e, const ops::LayerNorm& op, Value* x, Value* scale = nullptr, Value* bias = nullptr);

/// Cuts an axis into parts of these sizes, which must make up the whole of it.
Values split_into(const Emitter& e, Value* x, int64_t axis, const Dims& sizes);

/// Whether each of the int64 `indices` is each of 0 to depth - 1, which lie along a new `axis`. `depth` is a scalar.
Value* one_hot_mask(const Emitter& e, Value* indices, Value* depth, int64_t axis);

/// Reverses the start of each sequence, for as long as the vector `lengths` says.
Value* reverse_starts(const Emitter& e, Value* x, Value* lengths, int64_t time_axis, int64_t batch_axis);

/// The transform along `axis` of x[..., 1 or 2], cut or padded with zeros to `length`. With `one_sided`, the forward
/// transform gives only its first length / 2 + 1 values, and the inverse takes those and gives real numbers.
Value* fourier(const Emitter& e, Value* x, int64_t axis, const Dim& length, bool inverse, bool one_sided);

}  // namespace offramp
