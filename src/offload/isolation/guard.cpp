#include "offload/isolation/guard.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/log.h"
#include "base/sizes.h"
#include "offload/isolation/crash_log.h"
#include "offload/isolation/marker.h"
#include "offload/isolation/remote.h"
#include "offload/reason.h"

namespace offramp::offload::isolation {
namespace {

struct Stage {
  const char* verb;
  double seconds;
};

/// By DriverTask::Kind. A hang is remembered, so each limit is far more than a slow device needs.
constexpr Stage kStages[] = {{"opening", 30}, {"checking", 20}, {"compiling", 30}, {"loading", 30},
                             {"saving", 120}, {"running", 60},  {"releasing", 10}, {"closing", 10}};

/// What a bundle adds to the limit for compiling or loading it: a second for each node, and for each MiB of weights.
double seconds_for(const offramp_bundle& bundle) {
  double seconds = 0;
  for (const offramp_graph* graph : std::span(bundle.graphs, bundle.graph_count)) {
    for (const offramp_graph_node* node : std::span(graph->nodes, graph->node_count)) {
      seconds += 1;
      for (const offramp_graph_tensor* input : std::span(node->inputs, node->input_count)) {
        if (!input || !input->data) continue;
        seconds += static_cast<double>(
            byte_size(static_cast<DType>(input->dtype), element_count({input->shape, input->rank})) >> 20);
      }
    }
  }
  return seconds;
}

/// A bisection of a thousand nodes takes about a dozen crashes.
constexpr int kMostCrashes = 32;
constexpr double kMostHungSeconds = 60;

/// Changes when the file is replaced.
void add_stamp(Digest& digest, const std::string& path) {
  digest.add(path);
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
    digest.add(status.st_size).add(status.st_mtim.tv_sec).add(status.st_mtim.tv_nsec);
  }
}

/// Until a driver has opened, its version is that of the system and of the files that are named.
std::string opening_key(const Spec& spec) {
  utsname system{};
  uname(&system);
  Digest digest;
  digest.add("crashes in opening, with " OFFRAMP_VERSION).add(system.release).add(system.version);
  add_stamp(digest, spec.name);
  for (const auto& [key, value] : spec.options) add_stamp(digest.add(key), value);
  return digest.hex();
}

std::string opened_key(const Spec& spec, const DelegateCall& opening) {
  Digest digest;
  digest.add("crashes, with " OFFRAMP_VERSION).add(opening.name).add(opening.traits.identity);
  for (const auto& [key, value] : spec.options) digest.add(key).add(value);
  return digest.hex();
}

/// The same for the same call in any Session.
std::string name_of(const DriverTask& task) {
  std::string subject = task.handle ? task.handle->key : "";
  if (task.graph) {
    Digest digest;
    task.graph->add_to(digest);
    subject = digest.hex();
  }
  return fmt::format("{}:{}:{}", kStages[task.kind].verb, subject, task.graph_index);
}

class Guard final : public Driver {
 public:
  Guard(const Spec& spec, double timeout, const Cache* cache)
      : spec_(spec),
        timeout_(timeout),
        cache_(cache ? std::optional(*cache) : std::nullopt),
        log_(this->cache(), opening_key(spec)) {
    std::error_code ignored;
    directory_ = std::filesystem::current_path(ignored);
  }

  /// Throws `io`.
  void spawn() { process_.emplace(directory_); }

  /// In place of `spawn`. Throws `io` where it works without a marker.
  void stay_in_process() {
    local_.emplace(spec_);
    if (!cache_) fail(ErrorCode::io, "there is no cache_dir");
    marker_.emplace(*cache_);
  }

  void perform(const DriverTask& task, DelegateCall& call) override {
    if (task.kind == DriverTask::open) return open(call);
    if (task.kind == DriverTask::release || task.kind == DriverTask::close) return clean_up(task, call);
    notice_ending();
    if (task.kind == DriverTask::save || task.kind == DriverTask::run) {
      if (task.handle->life != life_) fail(ErrorCode::device, "{}", last_reason_);
    } else {
      if (has_given_up()) fail(ErrorCode::device, "it is given nothing more, since {}", last_reason_);
      if (task.handle) task.handle->life = life_;
    }
    attempt(task, call, name_of(task));
  }

  bool has_lost(const BundleHandle& handle, size_t graph) override {
    return handle.life != life_ && handle.culprit != graph;
  }

  std::optional<std::string> crash_in_run(const std::string& key, size_t graph) override {
    BundleHandle handle{key};
    const DriverTask task{.kind = DriverTask::run, .handle = &handle, .graph_index = graph};
    return recall(task, name_of(task));
  }

  bool has_given_up() const override { return crashes_ >= kMostCrashes || hung_seconds_ >= kMostHungSeconds; }

 private:
  const Cache* cache() const { return cache_ ? &*cache_ : nullptr; }
  double limit(const DriverTask& task) const {
    return timeout_ > 0 ? timeout_ : kStages[task.kind].seconds + seconds_for(task.bundle);
  }

  void open(DelegateCall& call) {
    // The call's name takes in each library as it is loaded, so a crash counts only against the files that had a part.
    // In this process they cannot be watched, and an app's own come with its library.
    Digest files;
    if (local_) add_stamp(files, own_file());
    std::string name = files.hex();
    attempt({DriverTask::open}, call, name, [&](const std::string& library) {
      add_stamp(files, library);
      name = files.hex();
      refuse_known({DriverTask::open}, name);
    });
    log_ = CrashLog(cache(), opened_key(spec_, call));
  }

  void clean_up(const DriverTask& task, DelegateCall& call) {
    try {
      notice_ending();
      const bool is_there = task.handle ? task.handle->life == life_ : process_ || local_;
      // A device may be closed only once all has been released.
      if (is_there && (task.handle || leaky_life_ != life_)) attempt(task, call, name_of(task));
    } catch (const std::exception&) {
      if (task.handle) leaky_life_ = task.handle->life;
    }
  }

  void attempt(const DriverTask& task, DelegateCall& call, const std::string& name,
               const LibraryWatcher& watcher = {}) {
    refuse_known(task, name);
    if (local_) return attempt_here(task, call, name);
    if (!process_) restart();
    try {
      ask_child(task, call, watcher);
      log_.forget(name);
    } catch (const Crash& ending) {
      const std::string text = fmt::format("{} while {}", ending.what(), kStages[task.kind].verb);
      const Crash& crash = log_.add(name, Crash(text, ending.is_certain, ending.hung_seconds));
      if (task.kind == DriverTask::run && crash.is_certain) task.handle->culprit = task.graph_index;
      count(crash, fmt::format("the driver {}", crash.what()));
      // The others show in a reason or a warning of the caller's.
      if (task.kind == DriverTask::load || task.kind >= DriverTask::release) {
        log_message(LogLevel::warning, fmt::format("{}: {}", spec_.name, last_reason_));
      }
      fail(ErrorCode::device, "{}", last_reason_);
    }
  }

  void ask_child(const DriverTask& task, DelegateCall& call, const LibraryWatcher& watcher) {
    try {
      perform_remotely(*process_, spec_, task, call, limit(task), watcher);
    } catch (const Error&) {
      throw;
    } catch (...) {
      // It has crashed, or is still at work on a call that has been stopped.
      end_process();
      throw;
    }
  }

  void attempt_here(const DriverTask& task, DelegateCall& call, const std::string& name) {
    try {
      if (marker_ && !marker_->is_ours()) marker_.emplace(*cache_);
    } catch (const Error& error) {
      log_message(LogLevel::warning, fmt::format("a driver's crash will not be remembered: {}", error.what()));
    }
    const Marker::Mark mark(marker_ ? &*marker_ : nullptr, log_.key(), name,
                            fmt::format("ended the process while {}", kStages[task.kind].verb));
    local_->perform(task, call);
  }

  /// The reason not to make this call, if there is one.
  std::optional<std::string> recall(const DriverTask& task, const std::string& name) {
    CrashLog::Entry* entry = log_.find(name);
    if (!entry || !entry->crash.is_certain) return std::nullopt;
    if (entry->crash.hung_seconds > 0 && entry->crash.hung_seconds < limit(task)) return std::nullopt;
    std::string reason =
        fmt::format("{}the driver {}", entry->is_earlier ? "in an earlier Session " : "", entry->crash.what());
    // It counts as it did then, so that this Session gives up where that one did, and finds no new way to crash.
    if (entry->is_earlier && !std::exchange(entry->is_counted, true)) count(entry->crash, reason);
    // Without a child, to look for the nodes at fault would end the caller again.
    const DriverTask::Kind kind = task.kind;
    if (local_ && (kind == DriverTask::check || kind == DriverTask::compile || kind == DriverTask::run)) {
      crashes_ = kMostCrashes;
    }
    return reason;
  }

  void refuse_known(const DriverTask& task, const std::string& name) {
    if (const std::optional<std::string> reason = recall(task, name)) fail(ErrorCode::device, "{}", *reason);
  }

  void count(const Crash& crash, const std::string& reason) {
    ++crashes_;
    hung_seconds_ += crash.hung_seconds;
    last_reason_ = reason;
  }

  void end_process() {
    process_.reset();
    ++life_;
  }

  /// No call is to blame for an end that comes between two.
  void notice_ending() {
    const std::optional<std::string> ending = process_ ? process_->ending() : std::nullopt;
    if (!ending) return;
    end_process();
    count(Crash(*ending), fmt::format("the driver {} while idle", *ending));
  }

  void restart() {
    try {
      spawn();
      DelegateCall call;
      ask_child({DriverTask::open}, call, {});
      if (opened_key(spec_, call) != log_.key()) fail(ErrorCode::device, "its version has changed");
    } catch (const Crash& crash) {
      give_up_opening(crash.what());
    } catch (const Error& error) {
      process_.reset();
      give_up_opening(as_reason(error));
    }
  }

  /// It is not remembered, for the crash before it may have left the device in a bad state.
  [[noreturn]] void give_up_opening(const char* reason) {
    crashes_ = kMostCrashes;
    last_reason_ += fmt::format(", and did not open again: {}", reason);
    fail(ErrorCode::device, "{}", last_reason_);
  }

  const Spec spec_;
  const double timeout_;
  const std::optional<Cache> cache_;
  /// The working directory that the paths in the spec are relative to.
  std::string directory_;
  CrashLog log_;

  std::optional<Process> process_;
  /// The number of processes that have ended.
  int life_ = 0;
  /// The last life in which a release was left out.
  int leaky_life_ = -1;
  int crashes_ = 0;
  double hung_seconds_ = 0;
  /// Why the latest process has ended.
  std::string last_reason_ = "the driver was ended with a call that was stopped";

  std::optional<LocalDriver> local_;
  std::optional<Marker> marker_;
};

}  // namespace

std::unique_ptr<Driver> guard(const Spec& spec, double timeout, const Cache* cache,
                              const std::function<void(const std::string&)>& warn) {
  if (cache) Marker::collect(*cache);
  auto driver = std::make_unique<Guard>(spec, timeout, cache);
  try {
    driver->spawn();
  } catch (const Error& refusal) {
    std::string message = fmt::format("drivers run in this process, and can crash it: {}", refusal.what());
    try {
      driver->stay_in_process();
    } catch (const Error& error) {
      message += fmt::format("; nor can a crash be remembered: {}", error.what());
    }
    warn(message);
  }
  return driver;
}

}  // namespace offramp::offload::isolation
