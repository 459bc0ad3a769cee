#include "kernels/targets.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "kernels/integer.h"
#include "kernels/matrix.h"

namespace offramp::kernels {
namespace {

/// A test compares these with the real tables. A packing's key has them too, so a mistake here only costs repacking.
struct Target {
  std::string_view name;
  int64_t float_lanes;
  int64_t registers;
  int64_t integer_lanes;
  int64_t integer_panel_vectors;
  bool short_sums = false;
  std::optional<StagedKernels> staged{};
};

constexpr StagedKernels staged_sizes(int64_t least_depth, int64_t panel_vectors, int64_t tap_step, int64_t depth_step,
                                     int64_t column_bytes) {
  return {least_depth, panel_vectors, 1, tap_step, depth_step, column_bytes};
}

constexpr Target kTargets[] = {
    {"scalar", 1, 16, 4, 2},
    {"avx2", 8, 16, 8, 2, true},
    {"avx512", 16, 32, 16, 4, true},
    {"avx512vnni", 16, 32, 16, 4},
    {"amx", 16, 32, 16, 4, false, staged_sizes(64, 2, 1, 64, 4)},
    {"neon", 4, 32, 4, 4},
    {"neondot", 4, 32, 4, 4, false, staged_sizes(16, 4, 8, 8, 4)},
    {"neoni8mm", 4, 32, 4, 4, false, staged_sizes(16, 4, 8, 8, 8)},
};

struct StandIn {
  StandIn(const Target& target, const Table& scalar) : matrix(scalar.matrix), integer(scalar.integer) {
    matrix.lanes = target.float_lanes;
    matrix.panel_columns = target.registers / 8 * target.float_lanes;
    matrix.folds = target.float_lanes > 1;
    if (target.registers == 32) matrix.multiply_late = [](const LateProduct&) { std::abort(); };
    integer.lanes = target.integer_lanes;
    integer.panel_vectors = target.integer_panel_vectors;
    integer.short_sums = target.short_sums;
    if (target.staged) integer.staged = &*target.staged;
  }

  MatrixKernels matrix;
  IntegerKernels integer;
};

struct StandIns {
  StandIns() {
    for (const Target& target : kTargets) {
      const StandIn& own = kernels.emplace_back(target, supported_tables().front());
      tables.push_back({target.name, own.matrix, supported_tables().back().vector, own.integer});
    }
  }

  std::deque<StandIn> kernels;
  std::vector<Table> tables;
};

}  // namespace

const std::vector<Table>& packing_tables() {
  static const auto* const all = new StandIns;  // a static Session may outlive it
  return all->tables;
}

const Table& packing_table(std::string_view name, std::string_view setting) {
  std::vector<std::string> names;
  for (const Table& table : packing_tables()) {
    if (table.name == name) return table;
    names.emplace_back(table.name);
  }
  fail(ErrorCode::invalid_input, "{} is {}; expected one of {}", setting, quote_if_needed(name), join(names));
}

}  // namespace offramp::kernels
