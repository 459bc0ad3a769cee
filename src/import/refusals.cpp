#include "import/refusals.h"

#include "base/error.h"
#include "base/text.h"
#include "import/names.h"

namespace offramp {
namespace {

/// Of ops, and of values.
constexpr size_t kMostListed = 100;

}  // namespace

void Refusals::add_node(const std::string& op, const std::string& node, const std::string& reason) {
  const std::string name = shortened(op);
  if (ops_.size() == kMostListed && !ops_.contains(name)) {
    ++unlisted_nodes_;
    return;
  }
  ++ops_.try_emplace(name, Example{shortened(node), shortened(reason)}).first->second.count;
}

void Refusals::add_value(const std::string& value, const std::string& reason) {
  if (++value_count_ <= kMostListed) values_ += fmt::format("\n  {}: {}", shortened(value), shortened(reason));
}

void Refusals::throw_if_any() const {
  std::string lines;
  for (const auto& [op, example] : ops_) {
    const std::string count = example.count == 1 ? "1 node," : fmt::format("{} nodes, such as", example.count);
    lines += fmt::format("\n  {} ({} {})", quote_if_needed(op), count, quote_if_needed(example.node));
    if (!example.reason.empty()) lines += ": " + example.reason;
  }
  if (unlisted_nodes_ > 0) lines += fmt::format("\n  and {} more nodes", unlisted_nodes_);
  lines += values_;
  if (value_count_ > kMostListed) lines += fmt::format("\n  and {} more values", value_count_ - kMostListed);
  require_supported(lines.empty(), "the model needs what Offramp does not support:{}", lines);
}

}  // namespace offramp
