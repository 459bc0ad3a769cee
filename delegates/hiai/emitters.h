#pragma once

#include "common/emitters.h"
#include "hiai/builder.h"

namespace offramp::delegate::hiai {

/// Adds the ops for a node, or throws the reason why HiAI cannot take it.
using Emitter = void (*)(Builder& graph, const Node& node);
using Emitters = EmitterTable<Emitter>::Family;

Emitters elementwise_emitters();
Emitters axis_emitters();
Emitters product_emitters();
Emitters image_emitters();
Emitters movement_emitters();

/// The real numbers that a quantised tensor stands for, in that shape.
Value dequantised(Builder& graph, const Tensor& tensor, const Ints& shape);
/// Sets a tensor from real numbers of that shape, rounding them if it is quantised.
void set_real(Builder& graph, const Tensor& tensor, Value real, const Ints& shape);

/// `pads` has those before each of the four axes, and then those after.
Value padded(Builder& graph, Value x, const Ints& pads, double value);
/// The pads of a window, for all four axes of its image.
inline Ints spatial_pads(const Ints& pads) { return {0, 0, pads[0], pads[1], 0, 0, pads[2], pads[3]}; }

}  // namespace offramp::delegate::hiai
