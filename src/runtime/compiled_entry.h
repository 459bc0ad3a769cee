#pragma once

#include "graph/model.h"
#include "runtime/interface.h"
#include "runtime/placements.h"

namespace offramp {

struct CompiledEntry {
  CompiledEntry(Model::Entry entry, Machine& machine);

  const Program program;
  Placements placements;
  Interface interface;
};

}  // namespace offramp
