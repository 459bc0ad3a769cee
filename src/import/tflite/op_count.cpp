#include "import/tflite/op_count.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/watch.h"

namespace offramp::tflite {

void OpCount::add(int64_t ops) {
  total_ += ops;
  if (total_ > kMostNodes) {
    fail(ErrorCode::limit, "the model has more than {} ops, with its subgraphs inlined", kMostNodes);
  }
  stop_if_asked();
}

void OpCount::add_op(const OperatorDef& op) {
  add(std::max<int64_t>(std::ssize(op.outputs), 1));
  add_arguments(op.inputs.size());
}

void OpCount::add_arguments(size_t count) {
  constexpr size_t kArgumentsPerOp = 8;
  add(static_cast<int64_t>(count / kArgumentsPerOp));
}

void OpCount::add_port(std::string_view name) {
  // Its name is kept in many places.
  constexpr int64_t kBytesPerOp = 64;
  add(1 + std::ssize(name) / kBytesPerOp);
}

}  // namespace offramp::tflite
