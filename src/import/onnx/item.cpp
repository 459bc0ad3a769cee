#include "import/onnx/item.h"

#include "base/error.h"
#include "graph/port.h"
#include "import/control.h"
#include "import/onnx/tensors.h"

namespace offramp::onnx {
namespace {

Value* take(std::span<Value* const>& values) {
  Value* first = values.front();
  values = values.subspan(1);
  return first;
}

}  // namespace

Form declared_form(const ValueInfoProto& info) {
  require(!info.kind.empty(), "it has no type");
  require_supported(info.kind == "tensor", "it is of {} type; only tensors, sequences and optionals are supported",
                    info.kind);
  return {to_dtype(info.data_type), info.shape ? std::ssize(*info.shape) : Form::kAnyRank, info.sequence,
          info.optional};
}

RanksDiffer::RanksDiffer(int64_t a, int64_t b)
    : Error(ErrorCode::unsupported,
            fmt::format("a result has {} or {} dimensions, depending on the run; their number must be fixed", a, b)) {}

Form common_form(Form a, const Form& b) {
  require(a.sequence == b.sequence, "a value may be a tensor or a sequence");
  a.optional |= b.optional;
  if (b.rank == Form::kNoTensor) return a;
  if (a.rank == Form::kNoTensor) return {b.dtype, b.rank, a.sequence, a.optional};
  require(a.dtype == b.dtype, "a value may hold {} or {}", to_string(a.dtype), to_string(b.dtype));
  if (a.rank != b.rank && !a.sequence) throw RanksDiffer(a.rank, b.rank);
  if (a.rank != b.rank) a.rank = Form::kAnyRank;
  return a;
}

Item Item::list(const Values& tensors, DType dtype) {
  Form form{.dtype = dtype, .sequence = true};
  for (const Value* tensor : tensors) form = common_form(form, {tensor->dtype(), tensor->rank(), true});
  return {form, tensors};
}

Item unwrap(const Emitter& emitter, Item item) {
  if (!item.form.optional) return item;
  require(item.present->ints() != Ints{0}, "an optional that it needs is always absent");
  for (Value*& value : item.values) value = emit_check(emitter.graph(), value, item.present, "an optional is absent");
  item.form.optional = false;
  item.present = nullptr;
  return item;
}

Value* as_tensor(const Emitter& emitter, const Item& item) {
  require(!item.form.sequence, "it is given a sequence; expected a tensor");
  return unwrap(emitter, item).values.front();
}

Item packed(const Emitter& emitter, Item item) {
  if (item.packed) return item;
  require_supported(!is_packed(item.form.dtype), "it has a sequence of {}", to_string(item.form.dtype));
  Values elements{emitter.graph().add_constant(Tensor(item.form.dtype, {0}))};
  Values rows{emitter.graph().add_constant(Tensor(DType::int64, {0, kSequenceColumns}))};
  for (Value* tensor : item.values) {
    require_supported(tensor->rank() <= kMostSequenceRank, "a tensor in a sequence has {} dimensions; the most is {}",
                      tensor->rank(), kMostSequenceRank);
    Dims row = tensor->shape();
    row.insert(row.begin(), tensor->rank());
    row.resize(kSequenceColumns, 1);
    elements.push_back(emitter.reshape(tensor, emitter.ints({-1})));
    rows.push_back(emitter.with_rank(emitter.dims(row), 2));
  }
  item.values = {emitter.concat(elements), emitter.concat(rows)};
  item.packed = true;
  return item;
}

Values flatten(const Emitter& emitter, const Item& item, const Form& form) {
  Values values = item.values;
  if (form.sequence) {
    values = packed(emitter, item.packed ? item : Item::list(values, form.dtype)).values;
  } else if (values.empty()) {
    values = {emitter.expand(emitter.scalar(form.dtype, 0), Dims(std::max<int64_t>(form.rank, 0), 0))};
  }
  if (form.optional) values.push_back(item.present ? item.present : emitter.scalar(DType::boolean, 1));
  return values;
}

Item unflatten(const Emitter& emitter, const Form& form, std::span<Value* const>& values) {
  Item item{form, {take(values)}, form.sequence};
  if (form.sequence) item.values.push_back(take(values));
  if (form.optional) item.present = take(values);
  if (form.rank != Form::kNoTensor) return item;
  return {form, {}, false, form.sequence ? item.present : emitter.scalar(DType::boolean, 0)};
}

}  // namespace offramp::onnx
