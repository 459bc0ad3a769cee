#include "import/tflite/survey.h"

#include <algorithm>
#include <bit>

#include "base/limits.h"
#include "import/names.h"
#include "import/tflite/constants.h"
#include "import/tflite/lowerings.h"
#include "import/tflite/op_count.h"

namespace offramp::tflite {
namespace {

/// A compiler has replaced the graph by one op that holds the accelerator's own code.
void refuse_if_compiled(const OperatorDef& op) {
  constexpr std::pair<std::string_view, std::string_view> kCompiled[] = {
      {"edgetpu-custom-op", "an Edge TPU"}, {"ethos-u", "an Arm Ethos-U"}, {"DISPATCH_OP", "one vendor's NPU"}};
  for (const auto& [name, device] : kCompiled) {
    require_supported(op.name != name,
                      "the file is a TFLite model compiled for {}, which alone can run its {}; use the .tflite file "
                      "that it was compiled from",
                      device, name);
  }
}

Ints called_subgraphs(const Options& options) {
  Ints called = options.integers("branch_subgraphs");
  for (const std::string_view name : {"then_subgraph", "else_subgraph", "cond_subgraph", "body_subgraph",
                                      "init_subgraph", "decomposition_subgraph", "update_computation_subgraph"}) {
    if (options.schema.place_of(name) != kNoField) called.push_back(options.integer(name));
  }
  return called;
}

/// Takes in one more of the tensors that stand for a variable. Some files leave out the shape of some of them.
void declare(const File& file, Variable& variable, const TensorDef& tensor) {
  if (!tensor.type.dtype) return;
  if (!variable.initial || std::ssize(tensor.shape) > variable.type.rank()) {
    const bool offset = tensor.quantization && *tensor.type.dtype == DType::int8;
    variable.type = {*tensor.type.dtype, to_dims(tensor.shape)};
    variable.initial =
        filled(file, tensor.shape,
               tensor_from_doubles(variable.type.dtype, {},
                                   {offset ? static_cast<double>(tensor.quantization->zero_points.front()) : 0}));
  }
  if (std::ssize(tensor.shape) != variable.type.rank()) return;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (variable.type.shape[axis] != tensor.signature[axis]) variable.type.shape[axis] = Dim::unknown();
  }
}

class Surveyor {
 public:
  explicit Surveyor(const File& file) : file_(file) {}

  Survey result;

  /// Returns how deep the calls from this subgraph go.
  int visit(int64_t index, int depth) {
    const auto [place, is_new] = visits_.try_emplace(index);
    Visit& known = place->second;
    require(is_new || known.finished, "subgraph {} calls itself", index);
    if (depth + known.height >= kDeepestNesting) {
      fail(ErrorCode::limit, "subgraphs nest more than {} deep", kDeepestNesting);
    }
    count_.add(known.ops);
    if (!is_new) return known.height;

    const int64_t counted_before = count_.total();
    count_.add(1);
    int height = 0;
    const Subgraph subgraph = file_.subgraph(index);
    std::map<int64_t, size_t> handles;
    for (int64_t position = 0; position < subgraph.operators.size(); ++position) {
      const OperatorDef op = file_.op(subgraph, position);
      count_.add_op(op);
      refuse_if_compiled(op);
      const Lowering* lowering = find_lowering(op);
      if (!lowering) {
        result.unknown_ops[index].push_back(position);
        continue;
      }
      find_variables(subgraph, op, handles);
      const Ints callees = called_subgraphs(op.options(lowering->options));
      // A choice among many branches is a tree of choices between two.
      const int levels = std::max(static_cast<int>(std::bit_width(callees.size() - 1)), 1);
      for (const int64_t callee : callees) {
        height = std::max(height, levels + visit(callee, depth + levels));
        if (op.name != "CALL_ONCE") {
          if (result.stateful.contains(callee)) result.stateful.insert(index);
        } else if (initialisers_.insert(callee).second) {
          result.initialisers.push_back(callee);
        }
      }
    }
    known = {true, height, count_.total() - counted_before};
    return height;
  }

 private:
  struct Visit {
    bool finished = false;
    int height = 0;
    int64_t ops = 0;
  };

  size_t number_of(const std::string& name) {
    const auto [place, is_new] = result.variable_numbers.try_emplace(name, result.variables.size());
    if (is_new) result.variables.push_back({name});
    return place->second;
  }

  void find_variables(const Subgraph& subgraph, const OperatorDef& op, std::map<int64_t, size_t>& handles) {
    for (const int64_t input : op.inputs) {
      if (!subgraph.is_variable(input)) continue;
      const size_t number = number_of(variable_name(subgraph, input));
      declare(file_, result.variables[number], subgraph.tensor(input));
      result.stateful.insert(subgraph.index);
    }
    if (op.name == "VAR_HANDLE") {
      const size_t number = number_of(variable_name(op.options(kVarHandleOptions)));
      for (const int64_t output : op.outputs) handles[output] = number;
    } else if (op.name == "READ_VARIABLE" || op.name == "ASSIGN_VARIABLE") {
      result.stateful.insert(subgraph.index);
      if (op.inputs.empty() || !handles.contains(op.inputs.front())) return;
      const int64_t contents = op.outputs.empty() ? op.inputs.back() : op.outputs.front();
      declare(file_, result.variables[handles.at(op.inputs.front())], subgraph.tensor(contents));
    }
  }

  const File& file_;
  OpCount count_;
  std::set<int64_t> initialisers_;
  std::map<int64_t, Visit> visits_;
};

}  // namespace

Survey survey_model(const File& file, const Ints& entries) {
  Surveyor surveyor(file);
  for (const int64_t entry : entries) surveyor.visit(entry, 0);
  return std::move(surveyor.result);
}

std::string variable_name(const Subgraph& subgraph, int64_t tensor) {
  return fmt::format("state:{}/{}", subgraph.index, tensor);
}

std::string variable_name(const Options& var_handle) {
  return shortened(fmt::format("variable:{}/{}", var_handle.text("container"), var_handle.text("shared_name")));
}

}  // namespace offramp::tflite
