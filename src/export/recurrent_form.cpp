#include "base/error.h"
#include "export/forms.h"

namespace offramp::exporter {
namespace {

using ops::Recurrent;

/// The alphas and the betas go, in order, to those functions that take them.
Attributes activations_of(const Recurrent& op) {
  // In the order of `Recurrent::Function`, each with how many numbers it takes.
  static constexpr std::pair<std::string_view, int> kFunctions[] = {
      {"Sigmoid", 0},    {"Tanh", 0},        {"Relu", 0}, {"Affine", 2},   {"LeakyRelu", 1}, {"ThresholdedRelu", 1},
      {"ScaledTanh", 2}, {"HardSigmoid", 2}, {"Elu", 1},  {"Softsign", 0}, {"Softplus", 0}};
  Names names;
  std::vector<double> alphas;
  std::vector<double> betas;
  const auto add = [&](const Recurrent::Activation& activation) {
    const auto index = static_cast<size_t>(activation.function);
    require_supported(index < std::size(kFunctions), "ONNX's recurrent ops have no {} activation",
                      names_of(activation.function)[index]);
    const auto& [name, numbers] = kFunctions[index];
    names.emplace_back(name);
    if (numbers > 0) alphas.push_back(activation.alpha);
    if (numbers > 1) betas.push_back(activation.beta);
  };
  if (op.kind != Recurrent::Kind::rnn) add(op.gate);
  add(op.candidate);
  if (op.kind == Recurrent::Kind::lstm) add(op.output);
  Attributes attributes{{"activations", names}};
  if (!alphas.empty()) attributes.emplace_back("activation_alpha", alphas);
  if (!betas.empty()) attributes.emplace_back("activation_beta", betas);
  return attributes;
}

Tensor identity_weights(int64_t width) {
  std::vector<float> weights(width * width);
  for (int64_t i = 0; i < width; ++i) weights[i * width + i] = 1;
  return Tensor::from({1, width, width}, weights);
}

}  // namespace

/// ONNX's ops multiply their input by weights. Here that has been done, so they get the identity.
Names form(const Recurrent& op, const Builder& step) {
  enum Input : size_t { kProducts, kWeights, kHidden, kCell, kLengths, kExtra };
  require_supported(op.cell_clip <= 0, "ONNX's LSTM does not clip its cell");
  const int64_t width = step.shape(kWeights)[0];
  const int64_t hidden = step.shape(kWeights)[1];
  const int64_t batch = step.shape(kProducts)[1];
  const Ints state{1, batch, hidden};
  const bool lstm = op.kind == Recurrent::Kind::lstm;

  Attributes attributes = activations_of(op);
  attributes.emplace_back("hidden_size", hidden);
  attributes.emplace_back("direction", op.reverse ? "reverse" : "forward");
  if (op.clip > 0) attributes.emplace_back("clip", op.clip);
  if (lstm) attributes.emplace_back("input_forget", op.coupled);
  std::string biases;
  if (op.kind == Recurrent::Kind::gru && step.has(kExtra)) {
    const std::string zeros = step.filled(DType::float32, {1, 2 * width - hidden}, 0);
    biases = step.node("Concat", {zeros, step.input_as(kExtra, Ints{1, hidden})}, {{"axis", 1}});
    attributes.emplace_back("linear_before_reset", true);
  }
  Names results = step.main(
      spelling(op.kind, {"RNN", "GRU", "LSTM"}),
      {step.input(kProducts), step.constant(identity_weights(width)), step.input_as(kWeights, Ints{1, width, hidden}),
       biases, step.input_as(kLengths, DType::int32), step.input_as(kHidden, state), step.input_as(kCell, state),
       lstm ? step.input_as(kExtra, Ints{1, 3 * hidden}) : ""},
      attributes, lstm ? 3 : 2);
  for (size_t i = 0; i < results.size(); ++i) results[i] = step.reshape(results[i], step.result_shape(i));
  // An empty sequence keeps its state, where ONNX Runtime ends it on zeros.
  for (const Input start : {kHidden, kCell}) {
    if (!step.has(kLengths) || !step.has(start)) continue;
    const std::string empty =
        step.node("Equal", {step.input_as(kLengths, Ints{batch, 1}), step.filled(DType::int64, {}, 0)});
    std::string& last = results[start == kHidden ? 1 : 2];
    last = step.node("Where", {empty, step.input(start), last});
  }
  return results;
}

}  // namespace offramp::exporter
