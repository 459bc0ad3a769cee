#pragma once

#include "graph/model.h"
#include "program/program.h"

namespace offramp {

/// The sizes of the variants that runs are likeliest to need: some with sizes of 1, and each also with the
/// other sizes untied.
std::vector<InputSizes> likely_variants(const Program& general);

}  // namespace offramp
