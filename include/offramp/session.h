#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "offramp/error.h"
#include "offramp/tensor.h"

namespace offramp {

/// Offramp's version: "0.1.0".
std::string_view version();

/// A fixed size, or the name of one that is known only when the model runs.
using Dimension = std::variant<int64_t, std::string>;

struct TensorInfo {
  std::string name;
  DType dtype = DType::float32;
  /// Empty for a sequence.
  std::vector<Dimension> shape;
  std::optional<Quantization> quantization{};
  /// The name that a TFLite signature has for it, or "".
  std::string alias{};
  /// Whether it is a list of tensors.
  bool sequence = false;
  /// Whether it may be absent.
  bool optional = false;
};

/// One of the functions of a model.
struct Entry {
  std::string name;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

/// An input or an output. An absent one has neither a tensor nor a sequence.
struct NamedTensor {
  std::string name;
  Tensor tensor;
  std::optional<std::vector<Tensor>> sequence{};
};

/// A model within an open file, as in an APK. The descriptor may be closed once the Session is open.
struct FileRange {
  int descriptor = -1;
  uint64_t offset = 0;
  /// 0 for all the rest of the file.
  uint64_t size = 0;
};

/// A model in memory that is read in place. It must outlive the Session, which `owner` can see to.
struct BorrowedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner{};
};

/// A model that is to be one entry of a Session.
struct NamedModel {
  std::string entry;
  std::variant<std::filesystem::path, std::span<const std::byte>, FileRange, BorrowedBytes> model;
};

/// What an .ofr file says of itself.
struct CompiledInfo {
  int format_version = 0;
  /// The version of Offramp that wrote it.
  std::string release;
  /// The instruction set that its weights are packed for.
  std::string target;
  /// Those that it has compiled regions for, as they were given.
  std::vector<std::string> delegates;
};

/// A measurement that a device's driver has made.
struct DeviceEvent {
  std::string device;
  /// As the driver has it.
  std::string name;
  double value = 0;
  /// Such as "us" or "cycles".
  std::string unit;
  /// The step that it is about, as `NodeInfo` has it. Both are empty where it is about a whole region.
  std::string node{};
  std::vector<std::string> sources{};
};

enum class PlacementRule {
  greedy,    ///< A delegate gets all that it takes.
  measured,  ///< It gets only what runs fastest there.
};

struct SessionOptions {
  /// 0 means the cores that this process may use, less a phone's little ones.
  int threads = 0;
  /// Outputs, each with the input that it is fed to in the next run. The Session keeps them to itself, and starts
  /// them at zeros.
  std::map<std::string, std::string> state{};
  /// In order of preference. Each is "name:key=value,key=value", with the path of a plug-in allowed as the name.
  /// "auto" stands for each built-in one that finds a device.
  std::vector<std::string> delegates{};
  /// If false, it is an error for a delegate to fail, or for the CPU to do more than move or convert data.
  bool fallback = true;
  /// Where compiled regions, measurements and verdicts are kept. Empty for nowhere.
  std::filesystem::path cache_dir{};
  /// Gets each event of each driver, on the thread that compiles or runs. It must not call the Session.
  std::function<void(const DeviceEvent&)> tracer{};
  /// By default it is greedy or, with "auto", measured.
  std::optional<PlacementRule> placement{};
  /// Checks each region against the CPU on its first run, and moves the nodes that it gets wrong. By default it is off
  /// unless "auto" is given. Either of the next two turns it on.
  std::optional<bool> verify{};
  /// The relative error that a region may have. 0 for one that suits its precision.
  double tolerance = 0;
  /// Checks again on every Nth run. 0 for never.
  int verify_every = 0;
  /// Runs the drivers in a child process, so that one that crashes or hangs does no harm.
  bool isolate = false;
  /// The seconds after which a call to an isolated driver counts as a hang. 0 for limits that suit each kind of call.
  double driver_timeout = 0;
  /// The bytes that it may hold at once, while it opens too. 0 for the machine's memory. Mapped files, a driver's own
  /// memory and the outputs of earlier runs do not count.
  size_t memory_limit = 0;
  /// Asked every tenth of a second by a thread that opens, compiles or runs. If it says yes, that call throws `limit`.
  /// It must not call the Session, nor throw.
  std::function<bool()> interrupted{};
};

/// Memory of the caller's own, for an output to be written to. It may be larger than the output.
struct OutputBuffer {
  std::string name;
  std::span<std::byte> bytes;
};

struct RunOptions {
  /// Empty for the first.
  std::string entry{};
  /// For any of the outputs but sequences. Each of these comes back as a view of its buffer, with the shape that it has
  /// in this run. What a buffer holds after an error is unspecified, unless it overlaps an input: then it is untouched.
  std::vector<OutputBuffer> outputs{};
  /// Any thread may set it. The run then soon throws `limit`, and leaves the state as it was.
  const std::atomic<bool>* cancel = nullptr;
  /// Says that the inputs are made up, as zeros are taken to be. With `verify`, regions are checked on them, and again
  /// on the first real ones.
  bool warm_up = false;
  /// The seconds after which the run ends as if cancelled. 0 for never.
  double timeout = 0;
};

/// One step of a run.
struct NodeInfo {
  std::string name;
  std::string op;
  /// The nodes of the model file that this step stands for.
  std::vector<std::string> sources;
  /// "cpu", or the name of a delegate.
  std::string device;
  /// A CPU step's algorithm, element type and layout. Absent, like `flops`, until a run has fixed the step's shapes.
  std::optional<std::string> kernel;
  /// A multiply-add counts as two, by the op's plain definition.
  std::optional<int64_t> flops;
  /// Set by `Session::profile`. A region's time is shared out among its nodes by the driver's times for them or, where
  /// its events have none, by their arithmetic.
  std::optional<double> microseconds;
  /// Why it is on the CPU, if a delegate was asked for.
  std::optional<std::string> reason{};
  /// The tensors that it reads, but for constants: the model's inputs, and other steps' `outputs`. Control flow also
  /// reads what its bodies give.
  std::vector<std::string> inputs{};
  std::vector<TensorInfo> outputs{};
};

/// Nodes that a delegate runs as one.
struct RegionInfo {
  std::string device;
  std::vector<std::string> nodes;
  /// Whether it came from `cache_dir` or from an .ofr file.
  bool cached = false;
  /// These two are set by `Session::profile`.
  std::optional<double> microseconds{};
  std::vector<DeviceEvent> events{};
  /// Its error against the CPU, once it has passed a check.
  std::optional<double> error{};
};

/// What measured placement has found for some nodes, run together.
struct Measurement {
  struct Time {
    /// "cpu", or the name of a delegate.
    std::string device;
    double microseconds = 0;
  };

  /// Empty where the whole model was timed. Its times are then for "cpu" and "placed".
  std::vector<std::string> nodes;
  /// The CPU's comes first. A delegate's includes transfers and conversions.
  std::vector<Time> times;
  /// The `device` of the time that was chosen.
  std::string chosen;
  /// Whether it came from `cache_dir`.
  bool cached = false;
};

/// A stretch of a profiled run in which one thread worked on one step, region or pipeline.
struct Span {
  /// A step in a loop has spans for this many of its runs, and none for later ones.
  static constexpr int kMostRuns = 256;

  /// Its steps, as a range of `Explanation::nodes`.
  size_t first_node = 0;
  size_t node_count = 1;
  /// 0 is the caller, and the others are the Session's own.
  int thread = 0;
  /// In microseconds, from the start of the first span.
  double start = 0;
  double end = 0;
  /// The bytes of the intermediate tensors that are in use meanwhile.
  size_t live_bytes = 0;
  /// How many of its region's `events` it gave. They follow those of the region's earlier spans.
  size_t event_count = 0;
};

struct Explanation {
  std::vector<NodeInfo> nodes;
  std::vector<RegionInfo> regions{};
  std::vector<Measurement> measurements{};
  /// Set by `Session::profile`, and ordered by start. A step with nothing to do, such as a view, has no span.
  std::vector<Span> timeline{};
};

struct Diff;

/// A compiled model. Several threads may call it at once; they share its weights. Runs that use state take turns.
class Session {
 public:
  /// The file is mapped, and must not be overwritten in place while the Session lives.
  explicit Session(const std::filesystem::path& model, const SessionOptions& options = {});
  /// Takes a copy of `model`. A model with external data has to be opened by its path.
  explicit Session(std::span<const std::byte> model, const SessionOptions& options = {});
  explicit Session(const FileRange& model, const SessionOptions& options = {});
  explicit Session(const BorrowedBytes& model, const SessionOptions& options = {});
  /// Equal weights are kept once, but for those of separate .ofr files.
  /// A model with several entries of its own gives "entry/its entry" for each.
  explicit Session(const std::vector<NamedModel>& models, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  const std::vector<Entry>& entries() const;
  /// Those of the first entry.
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;

  /// Takes every input once, in any order, and returns the outputs in the model's order.
  std::vector<NamedTensor> run(const std::vector<NamedTensor>& inputs, const RunOptions& options = {}) const;

  /// Puts the state, and the model's own variables, back to their start.
  void reset();

  /// The steps of the latest run or, before any, of the shapes that the model declares.
  Explanation explain(std::string_view entry = {}) const;

  /// Runs the model, once to warm up and once more to time each step. The state stays as it is.
  Explanation profile(const std::vector<NamedTensor>& inputs, const RunOptions& options = {}) const;

  /// The optimised program as text, without the values of large constants. For people: its form may change.
  std::string graph_text() const;

  /// One for each of its models that is an .ofr file.
  std::vector<CompiledInfo> compiled_info() const;
  /// Reads all of each .ofr file, and throws `invalid_model` unless its weights match their checksum. Opening checks
  /// only the program. Throws `invalid_input` where no model is an .ofr file, for the others have no checksum.
  void check_weights() const;

  int threads() const;
  /// The kernels in use, as `OFFRAMP_ISA` spells them.
  std::string_view instruction_set() const;

 private:
  friend Diff diff(const Session& session, const std::vector<NamedTensor>& inputs, const RunOptions& options);

  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace offramp
