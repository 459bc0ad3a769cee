#pragma once

#include <cmath>

#include "common/emitters.h"
#include "qnn/op_config.h"
#include "qnn/settings.h"

namespace offramp::delegate::qnn {

/// The ops that stand for a graph. Throws, with the reason, if a node has none.
std::vector<OpConfig> lower(const Graph& graph, const Settings& settings);

/// The place in the graph of the node that an op was made for, from a text that starts with the op's name. Else -1.
int64_t node_of_op(std::string_view text);

/// Collects the ops that emitters make. It calls no backend, so a support check is the same work as a compile.
class Builder {
 public:
  using Parameters = std::vector<OpParameter>;

  void start_node(size_t index) { node_ = index; }
  std::vector<OpConfig> finish() { return std::move(ops_); }

  /// Returns `output`, with an id if it had none.
  Tensor add(const char* type, std::vector<Tensor> inputs, Tensor output, Parameters parameters = {});
  std::vector<Tensor> add_with_outputs(const char* type, std::vector<Tensor> inputs, std::vector<Tensor> outputs,
                                       Parameters parameters);
  /// With the node's own inputs and output.
  void add(const char* type, const Node& node, Parameters parameters = {});
  /// The op makes the elements of `output` in another shape.
  void add_reshaped(const char* type, std::vector<Tensor> inputs, const Ints& shape, const Tensor& output,
                    Parameters parameters = {});

  /// These two add no op for a constant.
  Tensor reshape(const Tensor& x, const Ints& shape);
  Tensor transpose(const Tensor& x, const Ints& order);
  /// Adds axes of size 1 in front.
  Tensor with_rank(const Tensor& x, int64_t rank);
  /// Keeps 16-bit floats out of the range in which an op goes wrong. It leaves other types alone.
  Tensor bounded(const Tensor& x, float least, float most = HUGE_VALF);

 private:
  void identify(Tensor& tensor);

  std::vector<OpConfig> ops_;
  size_t node_ = 0;
  int64_t last_id_ = -1;
};

/// Adds the ops for a node, or throws to refuse it.
using Emitter = void (*)(Builder& graph, const Node& node);
using Emitters = EmitterTable<Emitter>::Family;

Emitters element_wise_emitters();
Emitters axis_emitters();
Emitters product_emitters();
Emitters image_emitters();
Emitters movement_emitters();

/// Refuses a node with a tensor of more axes than `most`, or than `most_axes` of it.
void require_axes(const Node& node, int64_t most = INT64_MAX);

}  // namespace offramp::delegate::qnn
