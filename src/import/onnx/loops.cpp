#include <algorithm>
#include <unordered_map>

#include "import/control.h"
#include "import/lists.h"
#include "import/onnx/forms.h"
#include "import/onnx/item_lowerings.h"
#include "import/onnx/sequence.h"

// Loop, and the ops that are loops: Scan and SequenceMap.

namespace offramp::onnx {
namespace {

/// What a body is given. `fixed` are the loop's own, as the body sees them.
struct Iteration {
  Emitter emitter;
  Value* index;
  Items carried;
  Values fixed;
};

/// Gives (whether to go on, carried..., stacked...).
using ItemBody = std::function<Items(const Iteration&)>;

Item go_on(const Emitter& emitter) { return Item::tensor(emitter.scalar(DType::boolean, 1)); }

/// `emit_loop` on items.
Items loop_on_items(const Emitter& outer, Value* most, Value* start, const Items& carried, const Values& fixed,
                    const ItemBody& body) {
  Forms forms;
  const BodyBuilder builder = [&](Graph& graph, const Values& arguments) {
    const Emitter inner(graph);
    std::span<Value* const> rest = std::span(arguments).subspan(1);
    const Items before = forms.unflatten(inner, rest);
    const Items results = body({inner, arguments.front(), before, {rest.begin(), rest.end()}});
    require(results.size() > carried.size(), "its body has {} outputs; expected at least {}", results.size(),
            carried.size() + 1);
    Values values = forms.flatten(inner, std::span(results).subspan(1, carried.size()));
    values.insert(values.begin(), as_tensor(inner, results.front()));
    for (size_t i = 1 + carried.size(); i < results.size(); ++i) values.push_back(as_tensor(inner, results[i]));
    return values;
  };
  const Values values = Forms::settle([&] {
    return emit_loop(outer.graph(), {most, start, forms.flatten(outer, carried), fixed}, builder);
  });
  std::span<Value* const> rest = values;
  Items results = forms.unflatten(outer, rest);
  for (Value* stacked : rest) results.push_back(Item::tensor(stacked));
  return results;
}

/// A node's body, with what it captures. Those values come last among a loop's fixed ones.
class Body {
 public:
  explicit Body(const ItemCall& call)
      : call_(call),
        closure_(call.site.scope, call.lowerer.scheduler().names_captured_by(call.body()), call.site.source,
                 call.lowerer.effort()) {}

  Values captured() const { return closure_.values(); }

  Items lower(const Iteration& iteration, const Items& inputs) const {
    Closure::Opened opened(closure_, iteration.emitter.graph(), std::span(iteration.fixed).last(captured().size()));
    return opened.finish(call_.lowerer.lower_body(call_.body(), inputs, opened.scope()));
  }

 private:
  const ItemCall& call_;
  const Closure closure_;
};

Items items_from(const ItemCall& call, size_t first, size_t end) {
  Items items;
  for (size_t i = first; i < end; ++i) items.push_back(call.item(i));
  return items;
}

/// For each value that a Loop carries, whether its body gives back the one that it was given.
std::vector<bool> handed_on(const GraphProto& body, size_t count, Effort& effort) {
  std::unordered_map<std::string_view, std::string_view> originals;
  const auto original = [&](std::string_view name) { return originals.contains(name) ? originals.at(name) : name; };
  for (const NodeProto& node : body.nodes) {
    spend_on(effort, node.outputs);
    if (node.op_type != "Identity" || !node.domain.empty() || node.inputs.empty() || node.outputs.empty()) continue;
    originals.emplace(node.outputs.front(), original(node.inputs.front()));
  }
  std::vector<bool> same(count);
  for (size_t i = 0; i < count && 2 + i < body.inputs.size() && 1 + i < body.outputs.size(); ++i) {
    same[i] = original(body.outputs[1 + i].name) == body.inputs[2 + i].name;
  }
  return same;
}

/// Each is a scalar, unless the body declares it as a vector.
Items index_and_condition(const GraphProto& body, const Iteration& now) {
  Items items;
  for (Value* scalar : {now.index, now.emitter.scalar(DType::boolean, 1)}) {
    const size_t i = items.size();
    const bool is_vector = i < body.inputs.size() && body.inputs[i].shape && body.inputs[i].shape->size() == 1;
    items.push_back(Item::tensor(is_vector ? now.emitter.with_rank(scalar, 1) : scalar));
  }
  return items;
}

/// As in ONNX Runtime, the body may stop the loop even where the node has no condition.
Items loop(const ItemCall& call) {
  const Body body(call);
  const Items given = items_from(call, 2, call.input_count());
  // tf2onnx carries weights through the loop. As fixed values they stay constants, packed once and never copied.
  std::vector<bool> is_fixed = handed_on(call.body(), given.size(), call.lowerer.effort());
  Items carried;
  Values fixed;
  for (size_t i = 0; i < given.size(); ++i) {
    is_fixed[i] = is_fixed[i] && given[i].is_tensor();
    is_fixed[i] ? fixed.push_back(given[i].values.front()) : carried.push_back(given[i]);
  }
  const auto with_fixed = [&](const Items& items, const Values& values) {
    Items all;
    auto item = items.begin();
    auto value = values.begin();
    for (const bool stays : is_fixed) all.push_back(stays ? Item::tensor(*value++) : *item++);
    all.insert(all.end(), item, items.end());
    return all;
  };
  const auto iterate = [&](const Iteration& now) {
    const Items all =
        body.lower(now, joined(index_and_condition(call.body(), now), with_fixed(now.carried, now.fixed)));
    Items results;
    for (size_t i = 0; i < all.size(); ++i) {
      if (i == 0 || i > is_fixed.size() || !is_fixed[i - 1]) results.push_back(all[i]);
    }
    return results;
  };
  return with_fixed(loop_on_items(call, call.optional_tensor(0), call.optional_tensor(1), carried,
                                  joined(fixed, body.captured()), iterate),
                    fixed);
}

/// A list with an entry for each of `count` tensors, and zeros if it is missing.
Ints one_for_each(const Call& call, std::string_view name, size_t count) {
  const Ints values = call.has(name) ? call.integers(name) : Ints(count, 0);
  require(values.size() == count, "its {} has {} entries; expected {}", name, values.size(), count);
  return values;
}

struct Scanned {
  Value* tensor;
  int64_t axis;
  bool reversed;
};

/// The states after `count` steps, and then the outputs, stacked in the order of the steps.
Items sweep(const Emitter& outer, const Body& body, const Values& captured, const Items& states,
            const std::vector<Scanned>& scanned, Value* count) {
  Values fixed{count};
  for (const Scanned& input : scanned) fixed.push_back(input.tensor);
  return loop_on_items(outer, count, nullptr, states, joined(fixed, captured), [&](const Iteration& now) {
    const Emitter& inner = now.emitter;
    Value* from_end = inner.sub(inner.sub(now.fixed[0], inner.dim(1)), now.index);
    Items inputs = now.carried;
    for (size_t i = 0; i < scanned.size(); ++i) {
      Value* index = scanned[i].reversed ? from_end : now.index;
      inputs.push_back(Item::tensor(inner.gather(now.fixed[1 + i], index, scanned[i].axis)));
    }
    return joined({go_on(inner)}, body.lower(now, inputs));
  });
}

/// The first of `lengths`, which must all be equal.
Value* common_length(const Emitter& emitter, const Dims& lengths) {
  Value* first = emitter.dim(lengths.front());
  Value* checked = first;
  for (const Dim& length : lengths) {
    require(may_equal(length, lengths.front()), "its inputs have the lengths {} and {}", to_string(lengths.front()),
            to_string(length));
    checked =
        emit_check(emitter.graph(), checked, emitter.equal(emitter.dim(length), first), "its inputs differ in length");
  }
  return checked;
}

size_t scanned_count(const ItemCall& call, size_t first_input) {
  const int64_t count = call.integer("num_scan_inputs");
  require(count >= 1 && first_input + count <= call.input_count(), "it scans {} of its {} inputs", count,
          call.input_count());
  return count;
}

/// Opset 8 has a batch axis before all others, and a length for each of its entries.
Items batched_scan(const ItemCall& call) {
  const size_t count = scanned_count(call, 1);
  const size_t state_count = call.input_count() - 1 - count;
  const Ints directions = one_for_each(call, "directions", count);
  Values inputs;
  Dims batches;
  Dims lengths;
  for (size_t i = 1; i < call.input_count(); ++i) {
    inputs.push_back(call.input(i, i > state_count ? 2 : 1));
    batches.push_back(inputs.back()->shape()[0]);
    if (i > state_count) lengths.push_back(inputs.back()->shape()[1]);
  }
  Value* longest = common_length(call, lengths);
  Value* given = call.optional_tensor(0);
  const Body body(call);
  const Values fixed = joined(joined(inputs, {longest, given ? given : longest}), body.captured());
  return loop_on_items(call, common_length(call, batches), nullptr, {}, fixed, [&](const Iteration& now) {
    const Emitter& inner = now.emitter;
    Items states;
    std::vector<Scanned> scanned;
    for (size_t i = 0; i < inputs.size(); ++i) {
      Value* entry = inner.gather(now.fixed[i], now.index);
      if (i < state_count) states.push_back(Item::tensor(entry));
      if (i >= state_count) scanned.push_back({entry, 0, directions[i - state_count] != 0});
    }
    Value* most = now.fixed[inputs.size()];
    Value* length = given ? inner.gather(now.fixed[inputs.size() + 1], now.index) : most;
    const Values captured(now.fixed.begin() + std::ssize(inputs) + 2, now.fixed.end());
    Items results = sweep(inner, body, captured, states, scanned, length);
    for (size_t i = state_count; i < results.size() && given; ++i) {
      Value*& output = results[i].values.front();
      Value* pads = inner.spread(inner.with_rank(inner.sub(most, length), 1), inner.ints({output->rank()}),
                                 inner.ints(Ints(2 * output->rank(), 0)));
      output = inner.emit(ops::Pad{}, {output, nullptr, pads});
    }
    return joined({go_on(inner)}, results);
  });
}

Items scan(const ItemCall& call) {
  if (call.opset() < 9) return batched_scan(call);
  const size_t count = scanned_count(call, 0);
  const size_t state_count = call.input_count() - count;
  const Ints axes = one_for_each(call, "scan_input_axes", count);
  const Ints directions = one_for_each(call, "scan_input_directions", count);
  std::vector<Scanned> scanned;
  Dims lengths;
  for (size_t i = 0; i < count; ++i) {
    Value* x = call.tensor_input(state_count + i);
    scanned.push_back({x, resolve_axis(axes[i], x->rank()), directions[i] != 0});
    lengths.push_back(x->shape()[scanned.back().axis]);
  }
  const Body body(call);
  Value* length = common_length(call, lengths);
  Items results = sweep(call, body, body.captured(), items_from(call, 0, state_count), scanned, length);

  const Ints output_axes = one_for_each(call, "scan_output_axes", results.size() - state_count);
  const Ints output_directions = one_for_each(call, "scan_output_directions", output_axes.size());
  for (size_t i = 0; i < output_axes.size(); ++i) {
    Value*& output = results[state_count + i].values.front();
    if (output_directions[i] != 0) {
      output = call.gather(output, call.sub(call.sub(length, call.dim(1)), call.positions(length)));
    }
    Ints order = axes_from(1, output->rank());
    order.insert(order.begin() + resolve_axis(output_axes[i], output->rank()), 0);
    output = call.transpose(output, order);
  }
  return results;
}

Items sequence_map(const ItemCall& call) {
  Items inputs{call.sequence(0)};
  for (const Item& item : items_from(call, 1, call.input_count())) inputs.push_back(unwrap(call, item));
  Dims lengths;
  for (const Item& input : inputs) {
    if (input.form.sequence) lengths.push_back(sequence::length(input));
  }
  Items outputs;
  for (const ValueInfoProto& output : call.body().outputs) {
    outputs.push_back(Item::list({}, output.kind == "tensor" ? to_dtype(output.data_type) : DType::float32));
  }
  if (lengths.front() == 0) return outputs;

  const Body body(call);
  Forms forms;
  const Values fixed = joined(forms.flatten(call, inputs), body.captured());
  return loop_on_items(call, common_length(call, lengths), nullptr, outputs, fixed, [&](const Iteration& now) {
    std::span<Value* const> rest = now.fixed;
    Items arguments = forms.unflatten(now.emitter, rest);
    for (Item& argument : arguments) {
      if (argument.form.sequence) argument = Item::tensor(sequence::at(now.emitter, argument, now.index));
    }
    Items results = body.lower(now, arguments);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = sequence::insert(now.emitter, now.carried[i], as_tensor(now.emitter, results[i]), nullptr);
    }
    return joined({go_on(now.emitter)}, results);
  });
}

}  // namespace

ItemLowerings loop_lowerings() {
  return {
      {{"Loop", nullptr, kAnyNumber, "body"}, loop},
      {{"Scan", nullptr, kAnyNumber,
        "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
        "scan_output_directions"},
       scan},
      {{"SequenceMap", nullptr, kAnyNumber, "body"}, sequence_map},
  };
}

}  // namespace offramp::onnx
