#pragma once

#include "export/builder.h"

// The ONNX form of each op. A form writes its nodes, and returns the step's result.

namespace offramp::exporter {

/// For an op that is an ONNX op with the same inputs and no attributes. Throws `unsupported` for any other.
std::string plain_form(const Builder& step);

template <class Other>
std::string form(const Other&, const Builder& step) {
  return plain_form(step);
}

std::string form(const ops::Unary& op, const Builder& step);
std::string form(const ops::Binary& op, const Builder& step);
std::string form(const ops::Cast& op, const Builder& step);

std::string form(const ops::Quantize& op, const Builder& step);
std::string form(const ops::Dequantize& op, const Builder& step);

std::string form(const ops::Reduce& op, const Builder& step);
std::string form(const ops::ArgReduce& op, const Builder& step);
std::string form(const ops::CumSum& op, const Builder& step);
std::string form(const ops::TopK& op, const Builder& step);
std::string form(const ops::DFT& op, const Builder& step);
std::string form(const ops::Softmax& op, const Builder& step);
std::string form(const ops::LayerNorm& op, const Builder& step);

std::string form(const ops::MatMul& op, const Builder& step);
std::string form(const ops::Attention& op, const Builder& step);
Names form(const ops::Recurrent& op, const Builder& step);

/// Whether its form takes its first input, and gives its result, with the channels first.
bool has_image_form(const Step& step, const Program& program);
std::string form(const ops::Conv& op, const Builder& step);
std::string form(const ops::ConvTranspose& op, const Builder& step);
std::string form(const ops::Pool& op, const Builder& step);
std::string form(const ops::GroupNorm& op, const Builder& step);
std::string form(const ops::Resize& op, const Builder& step);
std::string form(const ops::GridSample& op, const Builder& step);
std::string form(const ops::RoiPool& op, const Builder& step);

std::string form(const ops::Reshape& op, const Builder& step);
std::string form(const ops::Transpose& op, const Builder& step);
std::string form(const ops::Concat& op, const Builder& step);
std::string form(const ops::Slice& op, const Builder& step);
std::string form(const ops::Pad& op, const Builder& step);
std::string form(const ops::Gather& op, const Builder& step);
std::string form(const ops::GatherElements& op, const Builder& step);
std::string form(const ops::GatherND& op, const Builder& step);
std::string form(const ops::ScatterElements& op, const Builder& step);
std::string form(const ops::ScatterND& op, const Builder& step);

/// The one of `names` that is in the place of `value` in its enumeration.
template <class Enum>
std::string spelling(Enum value, const Names& names) {
  return names.at(static_cast<size_t>(value));
}

}  // namespace offramp::exporter
