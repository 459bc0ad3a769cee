#pragma once

#include "kernels/table.h"

namespace offramp::kernels {

/// One for each instruction set of every architecture, where each set includes those of its architecture before it.
/// Such a table has the sizes that decide how the set's weights are packed, and this machine's loops to pack them
/// with. Kernels may be prepared for it, but never run.
const std::vector<Table>& packing_tables();

/// Throws `invalid_input` for an unknown name, which the message says is that of `setting`.
const Table& packing_table(std::string_view name, std::string_view setting = "the target");

}  // namespace offramp::kernels
