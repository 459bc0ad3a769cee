#include "runtime/try_delegate.h"

#include "base/error.h"
#include "offload/compiler.h"
#include "offload/place.h"
#include "offload/specialise.h"
#include "runtime/executor.h"

namespace offramp {
namespace {

/// The reason for the first unit that the delegate does not take, or "".
std::string find_refusal(const Program& program, offload::Device& device) {
  const offload::Units units(program);
  offload::Support support(device);
  std::string obstacle = "it has nothing to delegate";
  bool takes_some = false;
  for (size_t unit = 0; unit < units.size(); ++unit) {
    if (!units[unit].obstacle.empty()) {
      obstacle = units[unit].obstacle;
      if (units[unit].light) continue;
      return obstacle;
    }
    try {
      offload::describe(units, {unit}, support);
      takes_some = true;
    } catch (const Error& error) {
      return error.what();
    }
  }
  return takes_some ? "" : obstacle;
}

}  // namespace

DelegateTrial::DelegateTrial(const std::string& delegate)
    : machine_({.threads = 1, .delegates = {delegate}, .fallback = false}) {
  machine_.delegates->fall_back_for_absent();
}

bool DelegateTrial::half_precision() const { return machine_.delegates->all().front().device->traits().half_precision; }

DelegateTrial::Result DelegateTrial::run(const Program& program, const std::vector<Tensor>& inputs) {
  std::vector<Ints> shapes(inputs.size());
  std::ranges::transform(inputs, shapes.begin(), &Tensor::shape);
  const std::vector<offload::Request> requests{{"test", offload::specialise(program, shapes)}};
  const std::string refusal = find_refusal(requests.front().program, *machine_.delegates->all().front().device);
  if (!refusal.empty()) return {.declined = refusal};
  try {
    offload::Placement placement = std::move(offload::Placer(*machine_.delegates).place(requests, true).front());
    return {Executor(std::move(placement.program), machine_.kernels, machine_.pool, {placement.regions}).run(inputs)};
  } catch (const Error& error) {
    return {.failed = error.what()};
  }
}

}  // namespace offramp
