#include "offload/place.h"

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "offload/scope.h"

namespace offramp::offload {
namespace {

/// The steps that a delegate has failed at, by the verb for what it was doing, and by the reason.
using Failures = std::map<std::string, std::map<std::string, std::vector<std::string>>>;

/// Says whether every region is compiled. If not, the units at fault have been refused.
bool compile_regions(int delegate, Compiler& compiler, const std::vector<Scope*>& scopes, Failures& failures) {
  std::vector<Draft> drafts;
  for (const Scope* scope : scopes) scope->add_drafts(delegate, drafts);
  compiler.compile(drafts);
  const bool sound = std::ranges::all_of(drafts, [](const Draft& draft) { return draft.faults.empty(); });
  auto owner = scopes.begin();
  for (const Draft& draft : drafts) {
    while (!(*owner)->owns(draft)) ++owner;
    Scope& scope = **owner;
    if (sound) scope.settle(delegate, draft);
    for (const auto& [begin, end, reason] : draft.faults) {
      const size_t unit = draft.members[end - 1];
      const char* verb = draft.crashes_in_run ? "run" : "compile";
      scope.refuse(unit, draft.declined ? "beside the nodes before it, " + reason
                                        : fmt::format("it failed to {}: {}", verb, reason));
      if (!draft.declined) failures[verb][reason].push_back(describe_step((*draft.units)[unit].step()));
    }
  }
  return sound;
}

void report(const Delegates& delegates, const Delegate& delegate, const Failures& failures) {
  for (const auto& [verb, by_reason] : failures) {
    std::vector<std::string> causes;
    for (const auto& [reason, steps] : by_reason) causes.push_back(abridge(steps) + ": " + reason);
    delegates.fall_back(fmt::format("{} failed to {} {}", delegate.name, verb, abridge(causes, "; ")));
  }
}

std::vector<std::string> fallbacks_in(const std::vector<Scope*>& scopes) {
  std::vector<std::string> fallbacks;
  for (const Scope* scope : scopes) scope->add_fallbacks(fallbacks);
  return fallbacks;
}

SharedBytes save_bundle(const Delegates& delegates, const CompiledGraph& compiled) {
  Device& device = *compiled.device;
  const auto wrap = [&](std::string_view bytes) {
    if (bytes.empty()) fail(ErrorCode::device, "its driver does not hand over what it compiles");
    return embed(compiled.key, bytes, device.origin());
  };
  if (!device.can_save() || compiled.needs_folder) return wrap("");
  // A driver need not be able to save again what it has loaded.
  if (compiled.cached) {
    if (const auto entry = delegates.cache() ? delegates.cache()->read(compiled.key) : std::nullopt) {
      return wrap(entry->view);
    }
    if (const auto bytes = delegates.embedded().read(compiled.key)) return wrap(*bytes);
  }
  return wrap(device.save(compiled.bundle));
}

}  // namespace

Placer::Placer(const Delegates& delegates) : delegates_(delegates) {
  for (const Delegate& delegate : delegates.all()) {
    compilers_.push_back(delegate.device ? std::make_unique<Compiler>(delegates, delegate) : nullptr);
  }
}

std::vector<Placement> Placer::place(const std::vector<Request>& requests, bool keeps_light_regions) {
  const Progress progress("placing the model");
  std::deque<Scope> roots;
  std::vector<Scope*> scopes;
  for (const Request& request : requests) roots.emplace_back(request.program, "", request, delegates_).list(scopes);

  std::vector<Failures> failures(compilers_.size());
  for (bool sound = false; !sound;) {
    for (Scope* scope : scopes) scope->divide(compilers_, keeps_light_regions);
    if (const auto fallbacks = fallbacks_in(scopes); !fallbacks.empty() && !delegates_.may_fall_back()) {
      delegates_.fall_back("the CPU would run " + abridge(fallbacks, "; "));
    }
    sound = true;
    for (int i = 0; i < compilers_.size() && sound; ++i) {
      const Progress compiling("compiling for " + delegates_.all()[i].name);
      sound = !compilers_[i] || compile_regions(i, *compilers_[i], scopes, failures[i]);
      if (!delegates_.may_fall_back()) report(delegates_, delegates_.all()[i], failures[i]);
    }
  }
  for (size_t i = 0; i < failures.size(); ++i) report(delegates_, delegates_.all()[i], failures[i]);

  std::vector<Placement> placements(requests.size());
  for (size_t i = 0; i < requests.size(); ++i) placements[i].program = roots[i].assemble(placements[i]);

  // Steps that a delegate declines are the usual thing, and have their reasons. Declining them all is worth a warning.
  const auto is_narrowed = [](const Request& request) { return !request.faults.empty() || request.allowed; };
  const bool expected = std::ranges::any_of(failures, [](const Failures& some) { return !some.empty(); }) ||
                        std::ranges::any_of(requests, is_narrowed);
  const bool delegated = std::ranges::any_of(placements, [](const Placement& some) { return !some.regions.empty(); });
  if (const auto fallbacks = fallbacks_in(scopes); !expected && !delegated && !fallbacks.empty()) {
    delegates_.fall_back("no delegate takes any node, such as " + fallbacks.front());
  }
  return placements;
}

void add_failures(const Delegates& delegates, const Regions& regions, Faults& faults) {
  for (const auto& region : regions) {
    const std::optional<std::string> failure = region->failure();
    if (!failure) continue;
    // It went with an isolated driver's process, and only has to be compiled again.
    if (region->compiled().device->has_lost(region->compiled().bundle, region->compiled().index)) continue;
    if (region->compiled().cached && delegates.cache()) delegates.cache()->remove(region->compiled().key);
    delegates.fall_back(region->nodes().front().device + " failed to run a region: " + *failure);
    for (const NodeInfo& node : region->nodes()) {
      faults[{node.name, region->delegate()}] = "its region failed to run: " + *failure;
    }
  }
}

SavedBundles save_bundles(const Delegates& delegates, const Regions& regions) {
  SavedBundles saved = delegates.findings();
  for (const auto& region : regions) {
    const CompiledGraph& compiled = region->compiled();
    try {
      if (!saved.contains(compiled.key)) saved.emplace(compiled.key, save_bundle(delegates, compiled));
    } catch (const Error& error) {
      delegates.warn(fmt::format("the regions of {} are not in the file, and will be compiled when it is opened: {}",
                                 region->nodes().front().device, error.what()));
    }
  }
  return saved;
}

}  // namespace offramp::offload
