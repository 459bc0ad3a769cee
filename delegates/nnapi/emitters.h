#pragma once

#include "common/emitters.h"
#include "nnapi/network.h"
#include "nnapi/tensors.h"

namespace offramp::delegate::nnapi {

/// Throws, with the reason, where NNAPI at this level cannot express the graph.
Network translate(const Graph& graph, Level level);

/// Adds the operations for a node, whose inputs are the network's own tensors. The result has the output's elements
/// and encoding, under any shape.
using Emitter = Tensor (*)(Network&, const Node&);
using Emitters = EmitterTable<Emitter>::Family;

Emitters elementwise_emitters();
Emitters axis_emitters();
Emitters movement_emitters();
Emitters product_emitters();
Emitters image_emitters();
Emitters box_emitters();

/// These have several outputs, and give a result for each.
std::vector<Tensor> emit_rnn(Network& network, const Node& node);
std::vector<Tensor> emit_lstm(Network& network, const Node& node);

// What emitters share.

/// The layout argument of an operation on images.
constexpr bool kChannelsFirst = false;

/// x in the scale of `like`.
Tensor rescaled(Network& network, const Tensor& x, const Tensor& like);
/// As `rescaled`, for an x that has been rounded already. It refuses a finer scale, whose steps x cannot tell apart.
Tensor coarsened(Network& network, const Tensor& x, const Tensor& like);
/// What an operation gives that has a fixed range if quantised: from `least` on, in 256 steps of `scale`.
Tensor with_fixed_range(const Tensor& output, double least, float scale);

Tensor permuted(Network& network, const Tensor& x, const Ints& order);
Tensor expanded(Network& network, const Tensor& x, const Ints& shape);
/// With the real `value`. `pads` has those before each axis, and then those after.
Tensor padded(Network& network, const Tensor& x, const Ints& pads, double value);
Tensor sliced(Network& network, const Tensor& x, const Ints& starts, const Ints& steps, const Ints& counts);
Tensor gathered(Network& network, const Tensor& x, int64_t axis, const Tensor& indices);
Tensor joined(Network& network, const std::vector<Tensor>& parts, int64_t axis);

/// The weights and the bias of a convolution or a FULLY_CONNECTED, as NNAPI wants them. `weights` has `axis` for the
/// output's channels, and the bias may be absent.
std::vector<Argument> product_arguments(Network& network, const Tensor& x, const Tensor& weights, int64_t axis,
                                        const Tensor& bias, const Tensor& output);

}  // namespace offramp::delegate::nnapi
