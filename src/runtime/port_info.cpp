#include "runtime/port_info.h"

#include "base/error.h"
#include "base/text.h"

namespace offramp {

TensorInfo describe_port(const Port& port, const Type& type, const std::vector<std::string>& axis_names) {
  TensorInfo info{port.name, type.dtype, {}, port.quantization, port.alias};
  info.sequence = port.kind == Port::Kind::sequence;
  info.optional = port.optional;
  for (size_t axis = 0; axis < type.shape.size() && !info.sequence; ++axis) {
    const Dim& size = type.shape[axis];
    if (size.is_static()) {
      info.shape.emplace_back(size.value());
    } else if (axis_names.size() == type.shape.size() && !axis_names[axis].empty()) {
      info.shape.emplace_back(axis_names[axis]);
    } else {
      info.shape.emplace_back(size.symbol_name().value_or(to_string(size)));
    }
  }
  return info;
}

std::string type_text(const TensorInfo& info) {
  Type type{info.dtype, {}};
  for (const Dimension& size : info.shape) {
    const auto* name = std::get_if<std::string>(&size);
    type.shape.push_back(name ? Dim::symbol(*name) : Dim(std::get<int64_t>(size)));
  }
  const std::string text = info.sequence ? fmt::format("a sequence of {}", to_string(info.dtype)) : to_string(type);
  return info.optional ? text + " or nothing" : text;
}

std::string list_text(const std::vector<TensorInfo>& infos) {
  std::vector<std::string> texts;
  texts.reserve(infos.size());
  for (const TensorInfo& info : infos) texts.push_back(quote_if_needed(info.name) + ": " + type_text(info));
  return infos.empty() ? "no inputs" : join(texts);
}

}  // namespace offramp
