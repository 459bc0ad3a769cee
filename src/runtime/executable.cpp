#include "runtime/executable.h"

namespace offramp {

Executable::Executable(Program program, const kernels::Table& kernels, cpu::ThreadPool& pool, const Links& links)
    : program(std::move(program)),
      steps(cpu::lower(this->program, kernels)),
      bodies(steps.size()),
      regions(links.regions),
      uses(cpu::count_uses(steps, this->program)),
      kernels(kernels),
      pool(pool) {
  if (links.weights) links.weights->share(steps, this->program);
  for (size_t i = 0; i < steps.size(); ++i) {
    if (links.streams && std::holds_alternative<ops::Random>(steps[i].op)) {
      steps[i].memo = links.streams->try_emplace(links.prefix + steps[i].name, steps[i].memo).first->second;
    }
    for (size_t body = 0; body < steps[i].bodies.size(); ++body) {
      Links inner = links;
      inner.prefix += body_prefix(steps[i], body);
      bodies[i].push_back(std::make_unique<Executable>(*steps[i].bodies[body], kernels, pool, inner));
    }
  }
}

bool Executable::shed(Shedding shedding) const {
  bool freed = plans.shed(shedding);
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const auto& body : bodies[i]) freed |= body->shed(shedding);
    // A stream of draws could not be made again.
    if (shedding == Shedding::all && !is_one_of<ops::Random>(steps[i].op)) freed |= steps[i].memo->shed();
  }
  return freed;
}

}  // namespace offramp
