#include "import/onnx/scope.h"

#include "base/text.h"
#include "import/names.h"
#include "import/onnx/squeeze.h"

namespace offramp::onnx {

void spend_on(Effort& effort, std::string_view name, const Binding& binding) {
  effort.spend(1, name.size() + (binding.item ? binding.item->values.size() * sizeof(void*) : 0));
}

Binding Scope::find(std::string_view name, std::string_view reader) const {
  if (name.empty()) return {};
  for (const Scope* scope = this; scope; scope = scope->outer) {
    if (const auto found = scope->names.find(name); found != scope->names.end()) return found->second;
  }
  fail(ErrorCode::invalid_model, "{} reads {}, which no input, initializer or node defines",
       reader.empty() ? "an output" : "node " + quote_if_needed(reader), quote_if_needed(name));
}

void Scope::define(std::string_view name, const Binding& binding) {
  if (name.empty()) return;
  if (!names.emplace(name, binding).second)
    fail(ErrorCode::invalid_model, "{} is defined twice", quote_if_needed(name));
  if (!binding.item || !binding.item->is_tensor()) return;
  Value* value = binding.item->values.front();
  const bool is_input = !value->producer && !value->constant;
  if (!is_input && target.named.insert(value).second) target.graph.rename(value, shortened(prefix + std::string(name)));
}

void Scope::define_initializers(const GraphProto& graph) {
  for (const TensorProto& tensor : graph.initializers) names[tensor.name] = {.initializer = &tensor};
}

Closure::Closure(const Scope& outer, const Names& names, std::string_view reader, Effort& effort)
    : outer_(outer), effort_(effort) {
  for (const std::string_view name : names) {
    spend_on(effort, name, captured_.emplace(name, outer.find(name, reader)).first->second);
  }
}

Values Closure::values() const {
  Values values;
  for (const auto& [name, binding] : captured_) {
    if (!binding.item) continue;
    values.insert(values.end(), binding.item->values.begin(), binding.item->values.end());
    if (binding.item->present) values.push_back(binding.item->present);
  }
  return values;
}

Closure::Opened::Opened(const Closure& closure, Graph& graph, std::span<Value* const> values)
    : target_{graph},
      scope_{&graph == &closure.outer_.target.graph ? closure.outer_.target : target_, nullptr, closure.outer_.opset,
             closure.outer_.attributes, closure.outer_.prefix} {
  closure.effort_.spend(values.size());
  auto next = values.begin();
  for (auto [name, binding] : closure.captured_) {
    if (binding.item) {
      for (Value*& value : binding.item->values) value = *next++;
      if (binding.item->present) binding.item->present = *next++;
    }
    spend_on(closure.effort_, name, binding);
    scope_.names.emplace(name, std::move(binding));
  }
}

Items Closure::Opened::finish(Items results) const {
  const Emitter emitter(target_.graph);
  Value* condition = squeezes_hold(emitter, target_.measured);
  for (Item& item : results) {
    for (Value*& value : item.values) value = with_squeeze_check(emitter, value, condition);
  }
  return results;
}

}  // namespace offramp::onnx
