#include "nnrt/program.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

#include "common/folder.h"
#include "nnrt/emitters.h"

namespace offramp::delegate::nnrt {
namespace {

/// The folder stands for the graph, so the version has nothing to tell apart.
constexpr uint32_t kCacheVersion = 1;

/// NNRt rewrites its cache in place and maps it to read it, so processes that share a folder must take turns.
class FolderLock {
 public:
  explicit FolderLock(const std::string& folder) : file_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    while (file_ >= 0 && flock(file_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    if (file_ >= 0) close(file_);
  }

  bool found_folder() const { return file_ >= 0; }

 private:
  int file_;
};

/// What a compilation can do without.
enum Extra : unsigned { frequency = 1, half_precision = 2, cache = 4 };

struct Built {
  Owned<CompilationObject> compilation;
  unsigned extras;
};

// NNRt has no query for a device's extras. It forbids a build that asks for one too many, before any real work, and
// does not say which. So this tries the sets of extras, each before those that it contains.
Built build_with_most_extras(const Target& target, const ModelObject* model, const std::string& folder,
                             unsigned wanted) {
  const Api& api = target.api;
  for (unsigned extras = wanted;;) {
    Owned<CompilationObject> compilation = model ? api.new_compilation(model) : api.new_cached_compilation();
    api.set_device(compilation.get(), target.device);
    if (extras & frequency) api.set_performance(compilation.get(), target.frequency);
    if (extras & half_precision) api.enable_fp16(compilation.get(), true);
    if (extras & cache) api.set_cache(compilation.get(), folder.c_str(), kCacheVersion);

    const Status status = api.build.unchecked(compilation.get());
    if (status == Status::success) return {std::move(compilation), extras};
    // No status is particular to a cache that cannot be written.
    if (status != Status::forbidden && model && (extras & cache)) {
      extras &= ~cache;
    } else if (status == Status::forbidden && extras != (model ? 0U : cache)) {
      extras = (extras - 1) & wanted;
    } else {
      expect_success(status, api.build.name);
    }
  }
}

}  // namespace

Program Program::compile(const Target& target, const Graph& graph, const std::string& folder, const Host& host) {
  const Owned<ModelObject> model = translate(graph).upload(target.api);
  std::error_code ignored;
  if (!folder.empty()) std::filesystem::create_directories(folder, ignored);
  const FolderLock lock(folder);
  // Whatever is here could not be loaded, and NNRt would try it again.
  for (const auto& file : paths_in(folder)) std::filesystem::remove(file, ignored);
  return {target, graph, model.get(), lock.found_folder() ? folder : "", host};
}

Program Program::load(const Target& target, const Graph& graph, const std::string& folder, const Host& host) {
  const FolderLock lock(folder);
  require(lock.found_folder(), "NNRt's cache is gone");
  return {target, graph, nullptr, folder, host};
}

Program::Program(const Target& target, const Graph& graph, const ModelObject* model, const std::string& folder,
                 const Host& host)
    : api_(target.api) {
  const unsigned wanted = frequency | (target.fp16 ? half_precision : 0U) | (folder.empty() ? 0U : cache);
  const Built built = build_with_most_extras(target, model, folder, wanted);
  const unsigned lacking = wanted & ~built.extras;
  if (lacking & frequency) host.log()(OFFRAMP_LOG_INFO, "nnrt: the device's frequency cannot be set");
  if (lacking & half_precision) host.log()(OFFRAMP_LOG_INFO, "nnrt: the device has no fp16 mode");
  if (lacking & cache) host.log()(OFFRAMP_LOG_INFO, "nnrt: the compiled graph cannot be cached");
  cached_ = (built.extras & cache) != 0;

  executor_ = api_.new_executor(built.compilation.get());
  edges_.reserve(graph.inputs.size() + graph.outputs.size());
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    edges_.push_back(make_edge(target.device, api_.describe_input(executor_.get(), i), graph.inputs[i]));
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    edges_.push_back(make_edge(target.device, api_.describe_output(executor_.get(), i), graph.outputs[i]));
  }
}

Program::Edge Program::make_edge(size_t device, const Owned<DescriptionObject>& description,
                                 const Tensor& tensor) const {
  size_t bytes = 0;
  api_.byte_size(description.get(), &bytes);
  require(bytes == tensor.bytes(), "NNRt's compiled graph has inputs or outputs of other sizes");
  Owned<TensorObject> memory = api_.new_tensor(device, description.get());
  void* data = api_.tensor_data(memory.get());
  require(data != nullptr, "OH_NNTensor_GetDataBuffer failed");
  return {std::move(memory), data, bytes, is_shifted(tensor)};
}

void Program::run(Buffers inputs, Buffers outputs) {
  require(inputs.size() + outputs.size() == edges_.size(), "the buffers do not fit the graph");
  std::vector<TensorObject*> tensors(edges_.size());
  for (size_t i = 0; i < edges_.size(); ++i) {
    const Edge& edge = edges_[i];
    const bool is_input = i < inputs.size();
    require((is_input ? inputs[i] : outputs[i - inputs.size()]).size == edge.bytes, "a buffer has the wrong size");
    if (is_input) copy_elements(edge.data, inputs[i].data, edge.bytes, edge.shifted);
    tensors[i] = edge.tensor.get();
  }
  api_.run(executor_.get(), tensors.data(), inputs.size(), tensors.data() + inputs.size(), outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Edge& edge = edges_[inputs.size() + i];
    copy_elements(outputs[i].data, edge.data, edge.bytes, edge.shifted);
  }
}

}  // namespace offramp::delegate::nnrt
