#pragma once

#include "offload/bisect.h"
#include "offload/delegates.h"

namespace offramp::offload {

/// Units that are to be a region, and what comes of compiling them: a graph, or faults. Where another draft that is
/// compiled with it has faults, it may get neither.
struct Draft {
  const Units* units;
  std::vector<size_t> members;
  /// The entry that it is a part of.
  std::string entry;

  Description description{};
  CompiledGraph compiled{};
  /// By their places in `members`.
  std::vector<Fault> faults{};
  /// Whether those units were only refused beside the others, and nothing has failed.
  bool declined = false;
  /// Whether they compile, and are known to crash the driver when they run.
  bool crashes_in_run = false;
};

/// Compiles regions for one device, unless an .ofr file or the cache has them, and traces failures to their units.
class Compiler {
 public:
  Compiler(const Delegates& delegates, const Delegate& delegate)
      : delegates_(delegates), delegate_(delegate), support_(*delegate.device) {}

  Support& support() { return support_; }

  /// As one bundle, unless the device takes them only apart.
  void compile(std::span<Draft> drafts);

 private:
  void compile_bundle(std::span<Draft> drafts, bool may_retry);
  void compile_halves(std::span<Draft> drafts);
  CompiledGraph obtain(const Bundle& bundle);
  /// Null where no .ofr file has it or, with a warning, where what one has cannot be used.
  Device::Compiled load_embedded(const Bundle& bundle, DelegateCall& call);
  /// The record of a search for faults in the bundle, if an .ofr file has one.
  std::optional<std::string_view> embedded_finding(const Bundle& bundle) const;
  void keep_finding(const Bundle& bundle, std::string_view record) const;
  void store(const std::string& key, const std::function<std::string()>& bytes) const;
  /// Without `compiles`, only what cannot be described fails.
  Trial trial_for(const Draft& draft, bool compiles);
  bool find_faults(std::span<Draft> drafts, bool compiles);
  /// Blames the drafts that are known to crash the driver when they run.
  bool recall_crashes(std::span<Draft> drafts, const Bundle& bundle) const;
  /// Takes the faults that an earlier search has found. With `confirms`, only if each of them still fails.
  bool recall_faults(std::span<Draft> drafts, std::string_view record, bool confirms);

  const Delegates& delegates_;
  const Delegate& delegate_;
  Support support_;
  /// By key. A fault on another device may leave this one's bundle as it was.
  std::map<std::string, CompiledGraph> recent_;
};

}  // namespace offramp::offload
