#include "format/read_entry.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/read_program.h"
#include "format/schema.h"

namespace offramp::format {
namespace {

/// A run that fails tries one variant after another.
constexpr size_t kMostChoices = 64;

Quantization read_quantization(const flat::Table& table) {
  Quantization own{table.list<float>(quantization::scales), table.list<int64_t>(quantization::zero_points),
                   table.scalar<int64_t>(quantization::axis)};
  const auto is_scale = [](float scale) { return std::isfinite(scale) && scale >= 0; };
  require(!own.scales.empty() && own.zero_points.size() == own.scales.size() &&
              std::ranges::all_of(own.scales, is_scale) && own.axis >= 0 && own.axis < kMostRank,
          "the quantisation of an input or output is damaged");
  return own;
}

Port read_port(const flat::Table& table) {
  Port own{.name = read_string(table, port::name),
           .kind = static_cast<Port::Kind>(find_name(kPortKinds, table.bytes(port::kind), "kind of port")),
           .optional = table.scalar<uint8_t>(port::optional) != 0,
           .alias = read_string(table, port::alias),
           .squeezed = table.scalar<uint8_t>(port::squeezed) != 0};
  require(own.kind != Port::Kind::variable || !own.optional, "the variable {} is optional", quote_if_needed(own.name));
  if (const flat::Table encoding = table.table(port::quantization)) own.quantization = read_quantization(encoding);
  return own;
}

/// A caller may give a sequence of any length.
bool is_sequence(const Type& elements, const Type& rows, bool is_input) {
  if (elements.rank() != 1 || is_packed(elements.dtype) || rows.dtype != DType::int64 || rows.rank() != 2) return false;
  if (!is_input) return may_equal(rows.shape[1], kSequenceColumns);
  return !elements.shape[0].is_static() && !rows.shape[0].is_static() && rows.shape[1] == kSequenceColumns;
}

/// The ports must account for just these tensors, and a flag or a sequence's table must have its type.
void check_ports(const std::vector<Port>& ports, const Values& values, bool are_inputs) {
  size_t next = 0;
  for (const Port& own : ports) {
    const std::string name = quote_if_needed(own.name);
    require(own.tensor_count() <= values.size() - next, "the program lacks a tensor for {}", name);
    require(own.kind != Port::Kind::sequence || is_sequence(values[next]->type, values[next + 1]->type, are_inputs),
            "{} is not laid out as a sequence", name);
    next += own.tensor_count();
    require(!own.optional || values[next - 1]->type == Type{DType::boolean, {}}, "{} has no flag", name);
  }
  require(next == values.size(), "the program has tensors that no input or output accounts for");
}

InputSize read_input_size(const flat::Table& table) {
  const auto size = table.scalar<int64_t>(input_size::size);
  return {read_string(table, input_size::input), table.scalar<uint64_t>(input_size::axis),
          size < 0 ? std::nullopt : std::optional(size)};
}

bool is_fixed(const InputSize& size) { return size.size.has_value(); }

/// Whether what is compiled for the sizes `made` takes inputs that need those `needed`, and unties none in vain.
bool takes(const InputSizes& made, const InputSizes& needed) {
  const bool unties = !std::ranges::all_of(needed, is_fixed);
  const auto is_needed = [&](const InputSize& size) {
    return size.size ? std::ranges::count(needed, size) > 0 : unties;
  };
  const auto is_made = [&](const InputSize& size) { return size.size || std::ranges::count(made, size) > 0; };
  return std::ranges::all_of(made, is_needed) && std::ranges::all_of(needed, is_made);
}

/// A variant runs on tensors and buffers that have been checked only against its entry, and against `sizes`.
bool can_stand_for(const Model::Entry& variant, const Model::Entry& general, const InputSizes& sizes) {
  const auto same_port = [](const Port& a, const Port& b) {
    return a.name == b.name && a.kind == b.kind && a.optional == b.optional;
  };
  const auto takes_input = [&](const Value* own, const Value* given) {
    const auto takes_size = [](const Dim& size, const Dim& known) { return !size.is_static() || size == known; };
    Dims shape = given->shape();
    for (const InputSize& size : sizes) {
      if (size.size && size.input == given->name && size.axis < shape.size()) shape[size.axis] = *size.size;
    }
    return own->dtype() == given->dtype() && std::ranges::equal(own->shape(), shape, takes_size);
  };
  const auto dtype = [](const GraphOutput& result) { return result.value->dtype(); };
  return variant.state.empty() && std::ranges::equal(variant.inputs, general.inputs, same_port) &&
         std::ranges::equal(variant.outputs, general.outputs, same_port) &&
         std::ranges::equal(variant.graph.inputs(), general.graph.inputs(), takes_input) &&
         std::ranges::equal(variant.graph.outputs(), general.graph.outputs(), {}, dtype, dtype);
}

/// All but the check of its inputs, which for a variant are those of its entry.
Model::Entry read_parts(const flat::Table& table, const AllWeights& all_weights) {
  const auto read_feedback = [](const flat::Table& link) {
    return Feedback{read_string(link, feedback::output), read_string(link, feedback::input),
                    read_string(link, feedback::variable)};
  };
  Model::Entry own{read_string(table, entry::name), read_program(table.table(entry::program), all_weights),
                   read_each(table, entry::inputs, read_port), read_each(table, entry::outputs, read_port),
                   read_each(table, entry::state, read_feedback)};
  Values results;
  for (const GraphOutput& result : own.graph.outputs()) results.push_back(result.value);
  check_ports(own.outputs, results, false);
  return own;
}

}  // namespace

Model::Entry read_entry(const flat::Table& table, const AllWeights& all_weights) {
  Model::Entry own = read_parts(table, all_weights);
  check_ports(own.inputs, own.graph.inputs(), true);
  return own;
}

std::optional<Model::Entry> read_variant(const flat::Table& table, const AllWeights& all_weights,
                                         const InputSizes& sizes, size_t choice) {
  const flat::Tables all = table.tables(entry::variants);
  std::multimap<int64_t, flat::Table, std::greater<>> by_fixed_sizes;
  for (int64_t i = 0; i < all.size(); ++i) {
    const flat::Table own = all.at(i, "variant");
    const InputSizes made = read_each(own, entry::sizes, read_input_size);
    if (takes(made, sizes)) by_fixed_sizes.emplace(std::ranges::count_if(made, is_fixed), own);
  }
  if (choice >= std::min(by_fixed_sizes.size(), kMostChoices)) return std::nullopt;
  Model::Entry variant =
      read_parts(std::next(by_fixed_sizes.begin(), static_cast<ptrdiff_t>(choice))->second, all_weights);
  require(can_stand_for(variant, read_entry(table, all_weights), sizes),
          "a variant has other inputs or outputs than its entry");
  return variant;
}

}  // namespace offramp::format
