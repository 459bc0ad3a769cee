#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "offload/bisect.h"

namespace offramp::offload {

// What the cache and .ofr files keep of a bundle that fails to compile. A record has a line for each fault: the place
// of its region, the run of that region's units, and the reason. An empty one says that the regions compile only apart.

/// For each region of a bundle, as `bisect` gives them.
using BundleFaults = std::vector<std::vector<Fault>>;

std::string write_fault_record(const BundleFaults& faults);

/// `sizes` has the number of units in each region. Empty unless the record has faults, all of which lie within those
/// regions and blame a later unit than the one before.
BundleFaults read_fault_record(std::string_view record, std::span<const size_t> sizes);

}  // namespace offramp::offload
