#include "offload/compiler.h"

#include "base/error.h"
#include "base/log.h"
#include "offload/fault_record.h"
#include "offload/reason.h"

namespace offramp::offload {
namespace {

std::string graph_name(std::string entry, size_t index) {
  constexpr size_t kLongest = 32;
  const auto is_other = [](char c) {
    return !(c >= '0' && c <= '9') && !(c >= 'a' && c <= 'z') && !(c >= 'A' && c <= 'Z');
  };
  std::ranges::replace_if(entry, is_other, '_');
  return fmt::format("{}_{}", entry.substr(0, kLongest), index);
}

std::string faults_key(const Bundle& bundle) { return Digest().add(bundle.key()).add("faults").hex(); }

std::string record_faults(std::span<const Draft> drafts) {
  BundleFaults faults(drafts.size());
  std::ranges::transform(drafts, faults.begin(), &Draft::faults);
  return write_fault_record(faults);
}

void blame_all(Draft& draft, const std::string& reason) {
  for (size_t i = 0; i < draft.members.size(); ++i) draft.faults.push_back({i, i + 1, reason});
}

}  // namespace

void Compiler::compile(std::span<Draft> drafts) {
  bool described = true;
  for (size_t i = 0; i < drafts.size(); ++i) {
    Draft& draft = drafts[i];
    try {
      draft.description = describe(*draft.units, draft.members, support_);
      draft.description.graph.name = graph_name(draft.entry, i);
    } catch (const Error& error) {
      const std::string reason = as_reason(error);
      described = false;
      draft.declined = true;
      if (!find_faults({&draft, 1}, false)) blame_all(draft, reason);
    }
  }
  if (!described || drafts.empty()) return;
  // An isolated driver that crashes takes with it what it has just compiled. It does not repeat the call that crashed.
  const auto is_sound = [](const Draft& draft) { return draft.faults.empty(); };
  const auto is_lost = [&](const Draft& draft) {
    return delegate_.device->has_lost(draft.compiled.bundle, draft.compiled.index);
  };
  do {
    compile_bundle(drafts, true);
  } while (std::ranges::all_of(drafts, is_sound) && std::ranges::any_of(drafts, is_lost));
}

void Compiler::compile_bundle(std::span<Draft> drafts, bool may_retry) {
  std::vector<const delegate::Graph*> graphs(drafts.size());
  std::ranges::transform(drafts, graphs.begin(), [](const Draft& draft) { return &draft.description.graph; });
  const Bundle bundle(*delegate_.device, graphs);
  if (recall_crashes(drafts, bundle)) return;
  if (const auto record = embedded_finding(bundle)) {
    keep_finding(bundle, *record);
    if (record->empty() && drafts.size() > 1) return compile_halves(drafts);
    if (recall_faults(drafts, *record, false)) return;
  }
  const Cache* cache = delegates_.cache();
  if (const auto known = cache ? cache->read(faults_key(bundle)) : std::nullopt) {
    if (recall_faults(drafts, known->view, true)) return keep_finding(bundle, record_faults(drafts));
    cache->remove(faults_key(bundle));
  }

  std::string failure;
  try {
    const auto recent = recent_.find(bundle.key());
    if (recent == recent_.end() || delegate_.device->has_lost(recent->second.bundle, 0)) {
      recent_.insert_or_assign(bundle.key(), obtain(bundle));
    }
    for (size_t i = 0; i < drafts.size(); ++i) (drafts[i].compiled = recent_[bundle.key()]).index = i;
    return;
  } catch (const Error& error) {
    failure = as_reason(error);
  }

  log_message(LogLevel::info, fmt::format("{} failed to compile; looking for the cause: {}", delegate_.name, failure));
  if (cache) cache->remove(bundle.key());
  if (!may_retry) return blame_all(drafts.front(), failure);
  if (find_faults(drafts, true)) {
    // The search has then blamed nodes that it never tried.
    if (delegate_.device->has_given_up()) return;
    keep_finding(bundle, record_faults(drafts));
    return store(faults_key(bundle), [&] { return record_faults(drafts); });
  }
  // Each region compiles alone. Either they are too much together, or the failure has passed.
  if (drafts.size() == 1) return compile_bundle(drafts, false);
  keep_finding(bundle, "");
  compile_halves(drafts);
}

void Compiler::compile_halves(std::span<Draft> drafts) {
  compile_bundle(drafts.first(drafts.size() / 2), true);
  compile_bundle(drafts.subspan(drafts.size() / 2), true);
}

CompiledGraph Compiler::obtain(const Bundle& bundle) {
  Device& device = *delegate_.device;
  std::vector<Event> events;
  DelegateCall call(delegates_.tracer() ? &events : nullptr);
  CompiledGraph result{delegate_.device, bundle.key(), load_embedded(bundle, call)};
  result.cached = result.bundle != nullptr;

  const Cache* cache = device.can_save() && !result.cached ? delegates_.cache() : nullptr;
  if (cache) call.make_folder = [&] { return cache->driver_folder(bundle.key()); };
  if (const auto saved = cache ? cache->read(bundle.key()) : std::nullopt) {
    try {
      result.bundle = device.load(bundle, saved->view, call);
      result.cached = true;
    } catch (const Error& error) {
      log_message(LogLevel::info, fmt::format("{} rebuilds an entry of the cache: {}", delegate_.name, error.what()));
      if (error.code() != ErrorCode::limit) cache->remove(bundle.key());
      call.folder.clear();
    }
  }
  if (!result.cached) {
    result.bundle = device.compile(bundle, call);
    if (cache) store(bundle.key(), [&] { return device.save(result.bundle); });
  }
  result.needs_folder = call.asked_for_folder;
  for (const Event& event : events) delegates_.tracer()({delegate_.name, event.name, event.value, event.unit});
  return result;
}

Device::Compiled Compiler::load_embedded(const Bundle& bundle, DelegateCall& call) {
  Device& device = *delegate_.device;
  if (!device.can_save()) return nullptr;
  std::string reason;
  try {
    if (const auto saved = delegates_.embedded().read(bundle.key())) return device.load(bundle, *saved, call);
    reason = delegates_.embedded().mismatch(delegate_.name, device.origin());
  } catch (const Error& error) {
    reason = error.what();
  }
  if (!reason.empty())
    delegates_.warn(fmt::format("{} cannot use the file's compiled regions: {}", delegate_.name, reason));
  return nullptr;
}

std::optional<std::string_view> Compiler::embedded_finding(const Bundle& bundle) const {
  try {
    return delegates_.embedded().read(faults_key(bundle));
  } catch (const Error& error) {
    delegates_.warn(fmt::format("{} cannot use the file's list of faults: {}", delegate_.name, error.what()));
    return std::nullopt;
  }
}

void Compiler::keep_finding(const Bundle& bundle, std::string_view record) const {
  delegates_.add_finding(faults_key(bundle), embed(faults_key(bundle), record, delegate_.device->origin()));
}

void Compiler::store(const std::string& key, const std::function<std::string()>& bytes) const {
  if (!delegates_.cache()) return;
  try {
    if (const std::string entry = bytes(); !entry.empty()) delegates_.cache()->write(key, entry);
  } catch (const Error& error) {
    delegates_.warn(fmt::format("what {} compiles is not cached: {}", delegate_.name, error.what()));
  }
}

Trial Compiler::trial_for(const Draft& draft, bool compiles) {
  return [this, units = draft.units, compiles](const std::vector<size_t>& members) -> std::optional<std::string> {
    try {
      Description trial = describe(*units, members, support_);
      trial.graph.name = "trial";
      DelegateCall call;
      if (compiles) delegate_.device->compile(Bundle(*delegate_.device, {&trial.graph}), call);
      return std::nullopt;
    } catch (const Error& error) {
      return as_reason(error);
    }
  };
}

bool Compiler::find_faults(std::span<Draft> drafts, bool compiles) {
  for (Draft& draft : drafts) draft.faults = bisect(draft.members, trial_for(draft, compiles));
  return std::ranges::any_of(drafts, [](const Draft& draft) { return !draft.faults.empty(); });
}

bool Compiler::recall_crashes(std::span<Draft> drafts, const Bundle& bundle) const {
  bool found = false;
  for (size_t i = 0; i < drafts.size(); ++i) {
    const std::optional<std::string> crash = delegate_.device->crash_in_run(bundle, i);
    if (crash) blame_all(drafts[i], *crash);
    found |= drafts[i].crashes_in_run = crash.has_value();
  }
  return found;
}

bool Compiler::recall_faults(std::span<Draft> drafts, std::string_view record, bool confirms) {
  std::vector<size_t> sizes(drafts.size());
  std::ranges::transform(drafts, sizes.begin(), [](const Draft& draft) { return draft.members.size(); });
  BundleFaults faults = read_fault_record(record, sizes);
  for (size_t i = 0; confirms && i < faults.size(); ++i) {
    const auto members = drafts[i].members.begin();
    for (Fault& fault : faults[i]) {
      // The driver may only have been short of memory, or restarting. An isolated one answers for a crash from its
      // record.
      const std::optional<std::string> reason =
          trial_for(drafts[i], true)({members + fault.begin, members + fault.end});
      if (!reason) return false;
      fault.reason = *reason;
    }
  }
  for (size_t i = 0; i < faults.size(); ++i) drafts[i].faults = std::move(faults[i]);
  return !faults.empty();
}

}  // namespace offramp::offload
