#include "export/forms.h"

namespace offramp::exporter {
namespace {

std::string reduction_of(ops::Combine combine) { return spelling(combine, {"none", "add", "mul", "min", "max"}); }

}  // namespace

std::string form(const ops::Reshape&, const Builder& step) {
  return step.main("Reshape", {step.input(0), step.ints(step.result_shape())});
}

std::string form(const ops::Transpose& op, const Builder& step) {
  return op.order.empty() ? step.main("Identity", step.inputs())
                          : step.main("Transpose", step.inputs(), {{"perm", op.order}});
}

std::string form(const ops::Concat& op, const Builder& step) {
  return step.main("Concat", step.inputs(), {{"axis", op.axis}});
}

std::string form(const ops::Slice&, const Builder& step) {
  const std::string axes = step.ints(iota(step.shape(0).size()));
  return step.main("Slice", {step.input(0), step.input(1), step.input(2), axes, step.input(3)});
}

std::string form(const ops::Pad& op, const Builder& step) {
  return step.main("Pad", {step.input(0), step.input(2), step.input(1)},
                   {{"mode", spelling(op.mode, {"constant", "reflect", "edge", "wrap"})}});
}

std::string form(const ops::Gather& op, const Builder& step) {
  return step.main("Gather", step.inputs(), {{"axis", op.axis}});
}

std::string form(const ops::GatherElements& op, const Builder& step) {
  return step.main("GatherElements", step.inputs(), {{"axis", op.axis}});
}

std::string form(const ops::GatherND& op, const Builder& step) {
  return step.main("GatherND", {step.input(0), step.input_as(1, DType::int64)}, {{"batch_dims", op.batch_axes}});
}

std::string form(const ops::ScatterElements& op, const Builder& step) {
  return step.main("ScatterElements", step.inputs(), {{"axis", op.axis}, {"reduction", reduction_of(op.combine)}});
}

std::string form(const ops::ScatterND& op, const Builder& step) {
  return step.main("ScatterND", {step.input(0), step.input_as(1, DType::int64), step.input(2)},
                   {{"reduction", reduction_of(op.combine)}});
}

}  // namespace offramp::exporter
