#include "offload/translate.h"

#include <set>

#include "base/error.h"
#include "base/watch.h"
#include "offload/narrow.h"
#include "offload/nodes.h"
#include "offload/reason.h"

namespace offramp::offload {
namespace {

class Translator {
 public:
  Translator(const Program& program, const ChannelsFirst& layout, Support& support)
      : program_(program), support_(support), writer_(program, layout, support.device().traits()), groups_(program) {}

  Translation translate() {
    for (const Step& step : program_.steps()) {
      if (writer_.is_constant(step.outputs[0]) || taken_.contains(&step)) continue;
      if (std::holds_alternative<ops::Dequantize>(step.op)) {
        put_off_[step.outputs[0]] = &step;
      } else if (const std::optional<std::string> reason = add_on_integers(step)) {
        add_plain(step, reason->empty() ? refused_with_[&step] : *reason);
      }
    }
    for (const ProgramOutput& output : program_.outputs()) catch_up(output.tensor);
    if (result_.refusals.empty()) connect();
    return std::move(result_);
  }

 private:
  /// Nothing if it is added. Otherwise the reason, which is empty if the step is not quantised.
  std::optional<std::string> add_on_integers(const Step& step) {
    const QuantisedGroup group = groups_.around(step);
    try {
      const std::vector<delegate::Node> nodes = writer_.on_integers(step, group);
      if (nodes.empty()) return "";
      add(nodes);
    } catch (const Error& error) {
      std::string reason = as_reason(error);
      for (const Step* follower : group.tail) refused_with_[follower] = reason;
      return reason;
    }
    taken_.insert(group.tail.begin(), group.tail.end());
    return std::nullopt;
  }

  void add_plain(const Step& step, const std::string& reason_on_integers = "") {
    for (const TensorId input : step.inputs) catch_up(input);
    try {
      add({writer_.plain(step)});
    } catch (const DeadEnd&) {
      throw;
    } catch (const Error& error) {
      const std::string reason = as_reason(error);
      const bool differs = !reason_on_integers.empty() && reason_on_integers != reason;
      result_.refusals[&step - program_.steps().data()] =
          differs ? fmt::format("{}; in floats, {}", reason_on_integers, reason) : reason;
    }
  }

  /// A Dequantize is added only once its floats are needed.
  void catch_up(TensorId tensor) {
    if (const auto entry = put_off_.extract(tensor)) add_plain(*entry.mapped());
  }

  void add(const std::vector<delegate::Node>& nodes) {
    support_.require(nodes);
    result_.graph.nodes.insert(result_.graph.nodes.end(), nodes.begin(), nodes.end());
  }

  void connect() {
    delegate::Graph& graph = result_.graph;
    std::map<int64_t, delegate::Tensor> made;
    for (const delegate::Node& node : graph.nodes) {
      for (const delegate::Tensor& output : node.outputs) made[output.id] = output;
    }
    for (const ProgramOutput& output : program_.outputs()) {
      const auto entry = made.extract(output.tensor);
      if (!entry) add({writer_.copy(output.tensor)});
      graph.outputs.push_back(entry ? entry.mapped() : graph.nodes.back().output());
    }
    std::map<int64_t, delegate::Tensor> read;
    for (const delegate::Node& node : graph.nodes) {
      for (const delegate::Tensor& input : node.inputs) read.try_emplace(input.id, input);
    }
    for (const TensorId input : program_.inputs()) {
      if (read.contains(input)) graph.inputs.push_back(read[input]);
    }
  }

  const Program& program_;
  Support& support_;
  NodeWriter writer_;
  const QuantisedGroups groups_;
  std::set<const Step*> taken_;
  /// Why a step is needed at all: the op that would have absorbed it is refused on integers.
  std::map<const Step*, std::string> refused_with_;
  std::map<TensorId, const Step*> put_off_;
  Translation result_;
};

}  // namespace

void Support::require(const std::vector<delegate::Node>& nodes) {
  delegate::Graph graph{"check", nodes, {}, nodes.back().outputs};
  std::set<int64_t> listed;
  for (const delegate::Tensor& input : nodes.front().inputs) {
    if (input && !input.data && listed.insert(input.id).second) graph.inputs.push_back(input);
  }
  const FlatGraph flat(graph);
  Digest digest;
  flat.add_to(digest);
  const std::string key = digest.hex();
  if (!refusals_.contains(key)) {
    stop_if_asked();
    std::optional<std::string> refusal;
    try {
      device_.check(flat);
    } catch (const Error& error) {
      refusal = as_reason(error);
    }
    refusals_[key] = std::move(refusal);
  }
  if (const std::optional<std::string>& refusal = refusals_[key]) fail(ErrorCode::device, "{}", *refusal);
}

Translation translate(const Program& program, const ChannelsFirst& layout, Support& support) {
  return Translator(program, layout, support).translate();
}

}  // namespace offramp::offload
