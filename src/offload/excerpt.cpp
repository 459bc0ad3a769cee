#include "offload/excerpt.h"

#include "offload/kinds.h"
#include "passes/optimise.h"

namespace offramp::offload {
namespace {

/// The op with attributes that 16 bits can hold.
Op within_half(Op op) {
  if (auto* attention = std::get_if<ops::Attention>(&op)) attention->fill = narrow_mask(attention->fill);
  if (auto* unary = std::get_if<ops::Unary>(&op); unary && unary->kind == ops::Unary::Kind::clamp) {
    if (unary->alpha < -kLargestHalf) unary->alpha = -std::numeric_limits<double>::infinity();
    if (unary->beta > kLargestHalf) unary->beta = std::numeric_limits<double>::infinity();
  }
  return op;
}

class Copier {
 public:
  Copier(const Units& units, bool half_precision) : units_(units), half_precision_(half_precision) {}

  Excerpt copy(const std::vector<size_t>& members) {
    excerpt_.graph.set_folder(passes::fold_if_cheap);
    for (const size_t unit : members) {
      excerpt_.graph.set_origin({units_[unit].step().name}, "value");
      for (const Step* step : units_[unit].steps) add_step(*step);
    }
    for (const TensorId result : units_.results_of(members)) {
      excerpt_.graph.add_output({std::to_string(result), made_.at(result), {}});
      excerpt_.outputs.push_back(plain_edge(result));
    }
    return std::move(excerpt_);
  }

 private:
  const ProgramTensor& tensor(TensorId id) const { return units_.program().tensors()[id]; }

  Edge plain_edge(TensorId id) const {
    const Type& type = tensor(id).type;
    return {id, product(type.shape).value(), type.dtype, type.dtype};
  }

  void add_step(const Step& step) {
    Values inputs(step.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = step.inputs[i] == kAbsent ? nullptr : operand(step, i);
    const Values& outputs = excerpt_.graph.append(half_precision_ ? within_half(step.op) : step.op, inputs).outputs;
    for (size_t i = 0; i < outputs.size(); ++i) made_[step.outputs[i]] = outputs[i];
  }

  Value* operand(const Step& step, size_t index) {
    const TensorId id = step.inputs[index];
    if (!made_.contains(id) && units_.shared_step(id)) add_step(*units_.shared_step(id));
    if (made_.contains(id)) return made_[id];

    Edge edge = plain_edge(id);
    const Tensor& constant = tensor(id).constant;
    const bool is_mask = constant ? units_.masks().masks(step, index) : units_.masks().is_mask(id);
    edge.half = half_precision_ && edge.on_cpu == DType::float32;
    edge.mask = edge.half && is_mask;
    if (index == index_input(step.op)) {
      edge.bounds = index_bounds(step, units_.program());
      edge.wraps = !std::holds_alternative<ops::RoiPool>(step.op);
      edge.reader = describe_step(step);
    }
    Value*& value = given_[{id, edge.mask, edge.bounds}];
    if (value) return value;
    if (constant) return value = excerpt_.graph.add_constant(edge.converts() ? edge.convert(constant) : constant);
    excerpt_.inputs.push_back(std::move(edge));
    return value = excerpt_.graph.add_input("input " + std::to_string(excerpt_.inputs.size()), tensor(id).type);
  }

  const Units& units_;
  const bool half_precision_;
  Excerpt excerpt_;
  std::unordered_map<TensorId, Value*> made_;
  /// Inputs and constants, once for each way in which they are converted.
  std::map<std::tuple<TensorId, bool, Ints>, Value*> given_;
};

}  // namespace

Excerpt make_excerpt(const Units& units, const std::vector<size_t>& members, bool half_precision) {
  return Copier(units, half_precision).copy(members);
}

}  // namespace offramp::offload
