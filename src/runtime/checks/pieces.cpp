#include "runtime/checks/pieces.h"

#include "base/elements.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "offload/excerpt.h"
#include "offload/reason.h"

namespace offramp::checks {
namespace {

Ints shape_in(const Program& program, TensorId tensor) { return *to_static(program.tensors()[tensor].type.shape); }

Tensor unset_like(const Program& program, TensorId tensor) {
  return {program.tensors()[tensor].type.dtype, shape_in(program, tensor)};
}

Tensor in_halves(const Tensor& tensor) {
  if (tensor.dtype() != DType::float32) return tensor;
  Tensor rounded = tensor.clone();
  for (float& element : rounded.mutable_values<float>()) {
    if (std::abs(element) <= offload::kLargestHalf) element = to_float(to_float16(element));
  }
  return rounded;
}

struct Described {
  offload::Description description;
  std::optional<offload::DeviceGraph>* result;
};

/// As one bundle, or else in halves.
void compile_described(const std::shared_ptr<offload::Device>& device, std::span<const Described> pieces) {
  if (pieces.empty()) return;
  std::vector<const delegate::Graph*> graphs(pieces.size());
  std::ranges::transform(pieces, graphs.begin(), [](const Described& piece) { return &piece.description.graph; });
  try {
    const offload::Bundle bundle(*device, graphs);
    offload::DelegateCall call;
    const offload::Device::Compiled compiled = device->compile(bundle, call);
    for (size_t i = 0; i < pieces.size(); ++i) {
      const offload::Description& description = pieces[i].description;
      *pieces[i].result = {description.inputs, description.outputs, {device, bundle.key(), compiled, i}};
    }
  } catch (const Error& error) {
    log_message(LogLevel::info, fmt::format("a part of a region failed to compile: {}", offload::as_reason(error)));
    if (pieces.size() == 1) return;
    compile_described(device, pieces.first(pieces.size() / 2));
    compile_described(device, pieces.subspan(pieces.size() / 2));
  }
}

}  // namespace

Tensors views_of(const offload::Units& units, const std::vector<offload::Edge>& edges, const void* const* addresses) {
  Tensors views;
  for (size_t i = 0; i < edges.size(); ++i) {
    views[edges[i].tensor] = Tensor::view(edges[i].on_cpu, shape_in(units.program(), edges[i].tensor), addresses[i]);
  }
  return views;
}

void copy_to(const Tensors& tensors, const std::vector<offload::Edge>& edges, void* const* addresses) {
  for (size_t i = 0; i < edges.size(); ++i) {
    const Tensor& tensor = tensors.at(edges[i].tensor);
    std::memcpy(addresses[i], tensor.data(), tensor.byte_size());
  }
}

CpuPiece::CpuPiece(const offload::Units& units, const Places& members, Machine& machine, bool in_halves)
    : in_halves_(in_halves) {
  const offload::Excerpt excerpt = offload::make_excerpt(units, members, false);
  for (const offload::Edge& edge : excerpt.inputs) inputs_.push_back(edge.tensor);
  for (const offload::Edge& edge : excerpt.outputs) outputs_.push_back(edge.tensor);
  Program program = freeze(excerpt.graph);
  if (in_halves) program = with_constants(program, checks::in_halves);
  executor_.emplace(std::move(program), machine.kernels, machine.pool);
}

std::vector<Tensor> CpuPiece::arguments(const Tensors& known) const {
  std::vector<Tensor> tensors(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (const auto found = known.find(inputs_[i]); found != known.end()) {
      tensors[i] = in_halves_ ? in_halves(found->second) : found->second;
      continue;
    }
    tensors[i] = unset_like(program(), program().inputs()[i]);
    std::memset(tensors[i].mutable_data(), 0, tensors[i].byte_size());
  }
  return tensors;
}

Tensors CpuPiece::run(const Tensors& known) {
  const std::vector<Tensor> results = executor_->run(arguments(known));
  Tensors outputs;
  for (size_t i = 0; i < results.size(); ++i) outputs[outputs_[i]] = in_halves_ ? in_halves(results[i]) : results[i];
  return outputs;
}

std::function<void()> CpuPiece::repeatable(const Tensors& known) {
  std::vector<Tensor> results;
  std::vector<std::span<std::byte>> destinations;
  for (const ProgramOutput& output : program().outputs()) {
    Tensor& result = results.emplace_back(unset_like(program(), output.tensor));
    destinations.emplace_back(static_cast<std::byte*>(result.mutable_data()), result.byte_size());
  }
  return [this, inputs = arguments(known), results, destinations] { executor_->run(inputs, {destinations}); };
}

DeviceCall::DeviceCall(const offload::Units& units, const offload::DeviceGraph& graph, const Tensors& known)
    : graph_(graph), scratch_(allocate(graph.scratch_bytes())) {
  for (const offload::Edge& edge : graph.inputs) {
    const auto found = known.find(edge.tensor);
    if (found == known.end()) fail(ErrorCode::device, "it reads a tensor that its region does not");
    sources_.push_back(inputs_.emplace_back(found->second).data());
  }
  for (const offload::Edge& edge : graph.outputs) {
    targets_.push_back((outputs_[edge.tensor] = unset_like(units.program(), edge.tensor)).mutable_data());
  }
}

const Tensors& DeviceCall::run() {
  graph_.run({sources_.data(), targets_.data(), scratch_.get(), cpu::ThreadPool::alone()});
  return outputs_;
}

std::vector<std::optional<offload::DeviceGraph>> compile_pieces(const std::shared_ptr<offload::Device>& device,
                                                                const offload::Units& units,
                                                                const std::vector<Places>& groups) {
  std::vector<std::optional<offload::DeviceGraph>> graphs(groups.size());
  std::vector<Described> described;
  offload::Support support(*device);
  for (size_t i = 0; i < groups.size(); ++i) {
    try {
      described.push_back({offload::describe(units, groups[i], support), &graphs[i]});
      described.back().description.graph.name = fmt::format("piece_{}", i);
    } catch (const Error& error) {
      log_message(LogLevel::debug, fmt::format("a part of a region is refused: {}", offload::as_reason(error)));
    }
  }
  compile_described(device, described);
  return graphs;
}

}  // namespace offramp::checks
