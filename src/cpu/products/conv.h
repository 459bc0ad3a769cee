#pragma once

#include "cpu/epilogue.h"
#include "cpu/kernel.h"
#include "ops/geometry.h"

// The algorithms for a convolution. Each but the first gives nothing for one that it does not suit.

namespace offramp::cpu {

Kernel conv_by_gemm(const ops::Conv& op, const Epilogue& epilogue, const Signature& signature);
std::optional<Kernel> conv_depthwise(const ops::Conv& op, const Epilogue& epilogue, const Signature& signature);
std::optional<Kernel> conv_winograd(const ops::Conv& op, const Epilogue& epilogue, const Signature& signature);

/// Plain loops, for a ConvInteger that the integer GEMM does not take.
Kernel conv_int32(const ops::Conv& op, const Signature& signature);

/// One for each spatial axis.
std::vector<ops::Margins> conv_margins(const ops::Conv& op, const Signature& signature);

/// "nwc", "nhwc" and so on.
std::string channels_last_name(int64_t rank);

}  // namespace offramp::cpu
