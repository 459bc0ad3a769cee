#pragma once

#include "kernels/table.h"

namespace offramp::kernels {

/// A supported table or a packing one, with float loops that round alike on every instruction set. It keeps those of
/// its own that do so already, the GEMM among them, and takes the scalar ones for the rest. Its products may have no
/// activation but a clamp.
const Table& reproducible(const Table& table);

}  // namespace offramp::kernels
