#pragma once

#include "import/lists.h"
#include "import/onnx/call.h"

// What the ops that slide a window share. They have R spatial axes.

namespace offramp::onnx {

/// From the node's strides, dilations, pads and auto_pad.
ops::Window read_window(const Call& call, size_t axes);

/// Throws unless the node's kernel_shape, if it has one, is that of its weights, which are input 1.
void check_kernel_shape(const Call& call);

/// The padding before spatial axis `axis`.
Dim margin_before(const ops::Window& window, size_t axis, const Dim& input, const Dim& kernel);

/// Where each tap of each window lies along spatial axis `axis`, if the first lies at `first`. The result is int64, and
/// broadcasts to the kernel's R sizes followed by the output's.
Value* tap_positions(const Call& call, const ops::Window& window, size_t axis, const Dims& kernel, const Dims& output,
                     const Dim& first);

/// The sizes after the batch and the channels.
inline Dims spatial_sizes(const Value* x) { return {x->shape().begin() + 2, x->shape().end()}; }

}  // namespace offramp::onnx
