#include "offload/fault_record.h"

#include <iomanip>
#include <sstream>

namespace offramp::offload {

std::string write_fault_record(const BundleFaults& faults) {
  std::ostringstream record;
  record.imbue(std::locale::classic());
  for (size_t i = 0; i < faults.size(); ++i) {
    for (const Fault& fault : faults[i]) {
      record << i << ' ' << fault.begin << ' ' << fault.end << ' ' << std::quoted(fault.reason) << '\n';
    }
  }
  return record.str();
}

BundleFaults read_fault_record(std::string_view record, std::span<const size_t> sizes) {
  std::istringstream lines{std::string(record)};
  lines.imbue(std::locale::classic());
  BundleFaults faults;
  Fault fault{};
  for (size_t region = 0; lines >> region >> fault.begin >> fault.end >> std::quoted(fault.reason);) {
    if (region >= sizes.size() || fault.begin >= fault.end || fault.end > sizes[region]) return {};
    faults.resize(sizes.size());
    if (!faults[region].empty() && fault.end <= faults[region].back().end) return {};
    faults[region].push_back(fault);
  }
  return faults;
}

}  // namespace offramp::offload
