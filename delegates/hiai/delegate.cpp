#include "common/fields.h"
#include "common/options.h"
#include "hiai/client.h"
#include "hiai/emitters.h"
#include "offramp/delegate/device.h"

namespace offramp::delegate::hiai {
namespace {

Model translate(const Graph& graph, const std::string& rom) {
  static const EmitterTable<Emitter> emitters(
      "HiAI has no ", {elementwise_emitters, axis_emitters, product_emitters, image_emitters, movement_emitters});
  Builder builder(graph, rom);
  for (const Node& node : graph.nodes) emitters[node.op](builder, node);
  return builder.finish(graph);
}

BuiltModel built_model(const Bundle& bundle, const Graph& graph, std::string bytes) {
  BuiltModel model{"offramp_" + bundle.key + "_" + graph.name, std::move(bytes), graph.inputs, graph.outputs};
  for (Tensor& input : model.inputs) input.shape = four_axes(input.shape);
  for (Tensor& output : model.outputs) output.shape = four_axes(output.shape);
  return model;
}

/// The buffers for a model's inputs, or for its outputs.
struct Ports {
  Ports(const Client& client, const std::vector<Tensor>& tensors) {
    handles.reserve(tensors.size());
    for (const Tensor& tensor : tensors) {
      handles.push_back(buffers.emplace_back(client, tensor.shape, tensor.bytes()).handle());
    }
  }

  std::span<std::byte> bytes(size_t index, const offramp_buffer& other) const {
    require(buffers.at(index).bytes().size() == other.size, "a buffer does not have its tensor's size");
    return buffers[index].bytes();
  }

  std::vector<TensorBuffer> buffers;
  std::vector<void*> handles;
};

class LoadedModels : public Compiled {
 public:
  LoadedModels(const Client& client, std::vector<BuiltModel> models, int32_t frequency) : models_(std::move(models)) {
    for (size_t first = 0; first < models_.size(); first += Manager::most_models) {
      const size_t count = std::min(Manager::most_models, models_.size() - first);
      managers_.emplace_back(client, std::span(models_).subspan(first, count), frequency);
    }
    for (const BuiltModel& model : models_) {
      inputs_.emplace_back(client, model.inputs);
      outputs_.emplace_back(client, model.outputs);
    }
  }

  void run(size_t graph, Buffers inputs, Buffers outputs, const Host& /*host*/) override {
    for (size_t i = 0; i < inputs.size(); ++i) {
      std::memcpy(inputs_[graph].bytes(i, inputs[i]).data(), inputs[i].data, inputs[i].size);
    }
    managers_[graph / Manager::most_models].run(models_[graph].name, inputs_[graph].handles, outputs_[graph].handles);
    for (size_t i = 0; i < outputs.size(); ++i) {
      std::memcpy(outputs[i].data, outputs_[graph].bytes(i, outputs[i]).data(), outputs[i].size);
    }
  }

  std::string save() override {
    std::string saved;
    for (const BuiltModel& model : models_) put_field<uint32_t>(saved, model.bytes);
    return saved;
  }

 private:
  // The managers go first, and so unload the models before any memory that those may use is freed.
  std::vector<BuiltModel> models_;
  std::vector<Ports> inputs_, outputs_;
  std::vector<Manager> managers_;
};

class Npu : public Device {
 public:
  Npu(const Options& options, const Host& /*host*/)
      : frequency_(read_frequency(options)), client_(read_library(options)) {}

  static std::vector<Listing> list(const Options& options, const Host& host) {
    return {{"Kirin NPU, ROM " + Npu(options, host).client_.rom()}};
  }

  Traits traits() const override {
    return {.identity = client_.rom(),
            .dtypes = {DType::float32, DType::int32, DType::uint8, DType::boolean},
            .channels_first = true,
            .half_precision = true};
  }

  void check(const Graph& graph) override { translate(graph, client_.rom()); }

  std::unique_ptr<Compiled> compile(const Bundle& bundle, const Host& /*host*/) override {
    std::vector<BuiltModel> models;
    models.reserve(bundle.graphs.size());
    for (const Graph& graph : bundle.graphs) {
      models.push_back(built_model(bundle, graph, client_.build(encode(translate(graph, client_.rom())))));
    }
    return std::make_unique<LoadedModels>(client_, std::move(models), frequency_);
  }

  std::unique_ptr<Compiled> load(const Bundle& bundle, std::string_view saved, const Host& /*host*/) override {
    std::vector<BuiltModel> models;
    models.reserve(bundle.graphs.size());
    for (const Graph& graph : bundle.graphs) {
      const std::string_view bytes = take_field<uint32_t>(saved);
      require(!bytes.empty() && bytes.size() <= greatest_model, kDamagedSave);
      models.push_back(built_model(bundle, graph, std::string(bytes)));
      require(client_.is_compatible(models.back().bytes), "HiAI says that the cached model no longer suits the NPU");
    }
    require(saved.empty(), kDamagedSave);
    return std::make_unique<LoadedModels>(client_, std::move(models), frequency_);
  }

 private:
  int32_t frequency_;
  Client client_;
};

}  // namespace
}  // namespace offramp::delegate::hiai

const offramp_delegate* offramp_get_delegate() {
  using namespace offramp::delegate;
  static constexpr offramp_delegate table =
      make_table_at<hiai::Npu, hiai::home>("hiai", "frequency,library", "not verified on hardware");
  return &table;
}
