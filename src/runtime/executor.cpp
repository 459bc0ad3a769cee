#include "runtime/executor.h"

#include <utility>

#include "base/budget.h"

namespace offramp {

Executor::Executor(Program program, const kernels::Table& kernels, cpu::ThreadPool& pool, const Links& links)
    : executable_(std::move(program), kernels, pool, links), pool_(pool) {
  std::list<Ints> shapes;
  std::vector<View> inputs;
  for (const TensorId input : executable_.program.inputs()) {
    const Type& type = executable_.program.tensors()[input].type;
    const std::optional<Ints> shape = to_static(type.shape);
    if (!shape) return;
    inputs.push_back({type.dtype, shapes.emplace_back(*shape), nullptr});
  }
  std::string key;
  executable_.plans.get(executable_, nullptr, inputs, key);
}

std::vector<Tensor> Executor::run(const std::vector<Tensor>& inputs, const RunControl& control, StepCosts* costs) {
  // Moving a list's node allocates nothing. After an error the frame is dropped, which frees a huge one too.
  std::list<Caller> mine;
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.emplace_back(executable_);
  mine.splice(mine.begin(), idle_, idle_.begin());
  lock.unlock();

  const cpu::ThreadPool::Busy busy(pool_);
  Caller& caller = mine.front();
  caller.inputs.clear();
  for (const Tensor& input : inputs) {
    caller.inputs.push_back({input.dtype(), input.shape(), static_cast<const std::byte*>(input.data())});
  }
  const std::span<const View> results =
      caller.frame.run(caller.inputs, {pool_, costs, control.watcher}, control.destinations);
  std::vector<Tensor> outputs(results.size());
  Claim copies;
  // The outputs count against the limit only until they are the caller's.
  const Budget::Scope uncharged(nullptr);
  for (size_t i = 0; i < results.size(); ++i) {
    const bool fits = !control.destinations.empty() && control.destinations[i].size() >= results[i].bytes();
    if (!fits) copies.grow(results[i].bytes());
    outputs[i] = fits ? results[i].move_to(control.destinations[i].data()) : results[i].clone();
  }

  lock.lock();
  idle_.splice(idle_.begin(), mine);
  return outputs;
}

bool Executor::shed(Shedding shedding) {
  // The frames go first, since they hold plans.
  std::unique_lock lock(mutex_);
  const bool had_frames = !std::exchange(idle_, {}).empty();
  lock.unlock();
  return executable_.shed(shedding) || had_frames;
}

}  // namespace offramp
