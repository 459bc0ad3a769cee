#include "cpu/integer/panels.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/elements.h"
#include "base/memory.h"
#include "cpu/integer/stored_panels.h"
#include "cpu/stored_packing.h"
#include "cpu/weight_memory.h"

namespace offramp::cpu {
namespace {

/// A panel's weights as int8, before they are put in order: [quad][column][4].
class Quads {
 public:
  /// The columns are padded to whole vectors of `lanes`. The weights are XORed with `flip`.
  Quads(const std::vector<QuadSource>& sources, const uint8_t* first, int64_t column_stride, int64_t columns,
        int64_t lanes, uint8_t flip)
      : sources_(sources), width_(round_up(columns, lanes)), words_(sources.size() * width_) {
    // Columns that lie far apart may all fall in one set of the cache, so only a few are read side by side.
    const int64_t together = column_stride == 1 ? columns : 8;
    for (int64_t column = 0; column < columns; column += together) {
      for (size_t quad = 0; quad < count(); ++quad) {
        gather(sources[quad], first + column * column_stride, column_stride, std::min(together, columns - column),
               flip * 0x01010101U, &words_[quad * width_ + column]);
      }
    }
  }

  size_t count() const { return sources_.size(); }
  int64_t quad_bytes() const { return 4 * width_; }
  int32_t place(size_t quad) const { return sources_[quad].place; }
  const int8_t* weights(size_t quad) const { return reinterpret_cast<const int8_t*>(&words_[quad * width_]); }

  std::array<int32_t, kernels::kStripColumns> column_sums() const {
    std::array<int32_t, kernels::kStripColumns> sums{};
    for (size_t quad = 0; quad < count(); ++quad) {
      for (int64_t i = 0; i < width_; ++i) {
        const uint32_t raised = words_[quad * width_ + i] ^ 0x80808080;
        const uint32_t pairs = (raised & 0x00ff00ff) + (raised >> 8 & 0x00ff00ff);
        sums[i] += static_cast<int32_t>((pairs & 0xffff) + (pairs >> 16)) - 4 * 128;
      }
    }
    return sums;
  }

 private:
  static void gather(const QuadSource source, const uint8_t* from, int64_t stride, int64_t columns, uint32_t flip,
                     uint32_t* __restrict to) {
    const std::array<int64_t, 4>& at = source.offsets;
    const auto fill = [&](auto word) {
      for (int64_t i = 0; i < columns; ++i) to[i] = (word(i) ^ flip) & source.mask;
    };
    const auto by_bytes = [&](const uint8_t* x) {
      return x[at[0]] | x[at[1]] << 8 | x[at[2]] << 16 | uint32_t{x[at[3]]} << 24;
    };
    if (at[1] == at[0] + 1 && at[2] == at[0] + 2 && at[3] == at[0] + 3) {
      fill([&](int64_t i) { return load_unaligned<uint32_t>(from + i * stride + at[0], 0); });
    } else if (stride == 1) {
      fill([&](int64_t i) { return by_bytes(from + i); });  // which becomes vector code
    } else {
      fill([&](int64_t i) { return by_bytes(from + i * stride); });
    }
  }

  const std::vector<QuadSource>& sources_;
  int64_t width_;
  std::vector<uint32_t> words_;
};

/// How far some quads can take each 16-bit sum up and down, for an input of 1.
struct Reach {
  Reach(const int8_t* weights, int64_t count) : pairs(count / 2) {
    for (int64_t i = 0; i < pairs; ++i) {
      const int16_t first = weights[2 * i];       // NOLINT(bugprone-signed-char-misuse): they are numbers
      const int16_t second = weights[2 * i + 1];  // NOLINT(bugprone-signed-char-misuse)
      up[i] = static_cast<int16_t>(std::max<int16_t>(first, 0) + std::max<int16_t>(second, 0));
      down[i] = static_cast<int16_t>(up[i] - first - second);
    }
  }

  /// The loops gather a sign, which compilers turn into vector code.
  bool is_safe() const {
    int16_t room = 0;
    for (int64_t i = 0; i < pairs; ++i)
      room |= (kernels::kShortSumWeight - up[i]) | (kernels::kShortSumWeight - down[i]);
    return room >= 0;
  }

  bool take_if_safe(const Reach& more) {
    int16_t room = 0;
    for (int64_t i = 0; i < pairs; ++i) {
      room |= (kernels::kShortSumWeight - up[i] - more.up[i]) | (kernels::kShortSumWeight - down[i] - more.down[i]);
    }
    if (room < 0) return false;
    for (int64_t i = 0; i < pairs; ++i) up[i] += more.up[i], down[i] += more.down[i];
    return true;
  }

  int64_t pairs;
  std::array<int16_t, 2 * kernels::kStripColumns> up;
  std::array<int16_t, 2 * kernels::kStripColumns> down;
};

struct Order {
  std::vector<size_t> whole;
  std::vector<std::vector<size_t>> runs;
};

Order choose_order(const Quads& quads, bool short_sums) {
  // Trying more runs than this makes them hardly any longer.
  constexpr size_t kOpenRuns = 6;
  Order order;
  std::vector<Reach> reaches;
  for (size_t quad = 0; quad < quads.count(); ++quad) {
    const int8_t* weights = quads.weights(quad);
    if (std::all_of(weights, weights + quads.quad_bytes(), [](int8_t weight) { return weight == 0; })) continue;
    if (!short_sums) {
      order.whole.push_back(quad);
      continue;
    }
    const Reach reach(weights, quads.quad_bytes());
    if (!reach.is_safe()) {
      order.whole.push_back(quad);
      continue;
    }
    size_t run = reaches.size() - std::min(reaches.size(), kOpenRuns);
    while (run < reaches.size() && !reaches[run].take_if_safe(reach)) ++run;
    if (run == reaches.size()) reaches.push_back(reach), order.runs.emplace_back();
    order.runs[run].push_back(quad);
  }
  // The processor then predicts where a run ends.
  std::ranges::stable_sort(order.runs, [](const auto& a, const auto& b) { return a.size() > b.size(); });
  return order;
}

BytePanel pack_staged(const Quads& quads, const kernels::IntegerKernels& kernels, std::shared_ptr<std::byte> memory) {
  const int64_t quad_bytes = quads.quad_bytes();
  const auto count = static_cast<int64_t>(quads.count());
  if (kernels.staged->column_bytes == 4) {
    std::memcpy(memory.get(), quads.weights(0), count * quad_bytes);
  } else {
    for (int64_t quad = 0; quad < count; ++quad) {
      std::byte* to = memory.get() + quad / 2 * 2 * quad_bytes + quad % 2 * 4;
      for (int64_t i = 0; i < quad_bytes; i += 4) std::memcpy(to + 2 * i, quads.weights(quad) + i, 4);
    }
  }
  return {.vectors = quad_bytes / 4 / kernels.lanes,
          .whole_quads = count,
          .weights = std::move(memory),
          .bytes = count * quad_bytes};
}

/// `memory` is null if the size depends on the weights.
BytePanel pack_in_place(const Quads& quads, const kernels::IntegerKernels& kernels, std::shared_ptr<std::byte> memory) {
  const Order order = choose_order(quads, kernels.short_sums);
  const int64_t quad_bytes = quads.quad_bytes();
  BytePanel panel{.vectors = quad_bytes / 4 / kernels.lanes, .whole_quads = static_cast<int64_t>(order.whole.size())};
  std::vector<size_t> all = order.whole;
  for (const std::vector<size_t>& run : order.runs) {
    all.insert(all.end(), run.begin(), run.end());
    panel.runs.push_back(static_cast<int32_t>(run.size()));
  }
  const int64_t widened = kernels.short_sums ? panel.whole_quads : 0;
  panel.bytes = (static_cast<int64_t>(all.size()) + widened) * quad_bytes;
  if (!memory) memory = allocate(panel.bytes);
  panel.weights = memory;
  panel.places.reserve(all.size());
  for (int64_t i = 0; i < all.size(); ++i) {
    panel.places.push_back(quads.place(all[i]));
    const int8_t* weights = quads.weights(all[i]);
    auto* first = reinterpret_cast<int16_t*>(memory.get() + i * quad_bytes);
    auto* second = reinterpret_cast<int16_t*>(memory.get() + (i + widened) * quad_bytes);
    if (i >= widened) {
      std::memcpy(second, weights, quad_bytes);
      continue;
    }
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): they are numbers
    for (int64_t j = 0; j < quad_bytes / 2; ++j) first[j] = weights[2 * j], second[j] = weights[2 * j + 1];
  }
  return panel;
}

const kernels::StagedKernels* staged_kernels(const ByteWeights& weights, const kernels::IntegerKernels& kernels) {
  // Shorter taps cost more to gather than staging saves.
  constexpr int64_t kLeastTapDepth = 16;
  const kernels::StagedKernels* staged = kernels.staged;
  return staged && weights.rows.size() >= staged->least_depth && weights.depth >= kLeastTapDepth ? staged : nullptr;
}

}  // namespace

BytePanels::BytePanels(const ByteWeights& weights, const kernels::IntegerKernels& kernels, ThreadPool& pool)
    : staged(staged_kernels(weights, kernels)),
      width((staged ? staged->panel_vectors : kernels.panel_vectors) * kernels.lanes),
      strips_per_group(ceil_div(weights.columns, kernels::kStripColumns)),
      panels_per_group(ceil_div(weights.columns, width)),
      tables(weights.groups * (panels_per_group * (sizeof(BytePanel) + weights.rows.size()) +
                               2 * strips_per_group * kernels::kStripColumns * sizeof(int32_t))),
      panels(weights.groups * panels_per_group),
      column_sums(weights.groups * strips_per_group * kernels::kStripColumns) {
  const auto depth = static_cast<int64_t>(weights.rows.size());
  const std::vector<QuadSource> sources = quad_sources(weights.rows, weights.depth, staged);
  if (staged) staged_depth = 4 * static_cast<int64_t>(sources.size());

  const StoredPanels stored(weights, kernels, sources, *this);
  if (!stored.load(*this)) {
    pack(weights, sources, kernels, pool);
    stored.store(*this);
  }

  if (std::ranges::all_of(weights.zeros, [&](int32_t zero) { return zero == weights.flip(); })) return;
  zeros.resize(column_sums.size());
  for (int64_t column = 0; column < weights.groups * weights.columns; ++column) {
    const int64_t entry =
        column / weights.columns * strips_per_group * kernels::kStripColumns + column % weights.columns;
    zeros[entry] = weights.zeros[column] - weights.flip();
    column_sums[entry] = static_cast<int32_t>(column_sums[entry] - depth * zeros[entry]);
  }
  const std::array<uint8_t, 4> quad{1, 1, 1, 1};
  const std::vector<QuadSource> same_byte = quad_sources(Ints(depth), weights.depth, staged);
  const Quads quads(same_byte, quad.data(), 0, 1, kernels.lanes, 0);
  ones = staged ? pack_staged(quads, kernels, allocate(staged_depth * kernels.lanes))
                : pack_in_place(quads, kernels, nullptr);
}

void BytePanels::pack(const ByteWeights& weights, const std::vector<QuadSource>& sources,
                      const kernels::IntegerKernels& kernels, ThreadPool& pool) {
  const Tensor values = plain_weights(weights.values);
  const int64_t column_bytes = 4 * static_cast<int64_t>(sources.size());
  // One block for all the panels may get huge pages.
  const int64_t group_bytes = round_up(weights.columns, kernels.lanes) * column_bytes;
  const std::shared_ptr<std::byte> block =
      kernels.short_sums ? nullptr : allocate_weights(weights.groups * group_bytes);
  // Other threads know no budget, so panels that are allocated one by one are charged here.
  if (!block) check_fits_in_memory(weights.groups * group_bytes);
  const auto pack_panel = [&](int64_t index) {
    const int64_t group = index / panels_per_group;
    const int64_t first = index % panels_per_group * width;
    const int64_t columns = std::min(width, weights.columns - first);
    const int64_t column = group * weights.columns + first;
    const Quads quads(sources, static_cast<const uint8_t*>(values.data()) + column * weights.column_stride,
                      weights.column_stride, columns, kernels.lanes, weights.flip());
    std::copy_n(quads.column_sums().begin(), columns,
                column_sums.begin() + group * strips_per_group * kernels::kStripColumns + first);
    std::byte* const start = block ? block.get() + group * group_bytes + first * column_bytes : nullptr;
    panels[index] = (staged ? pack_staged : pack_in_place)(quads, kernels, {block, start});
  };
  pool.run_ranges(static_cast<int64_t>(panels.size()), width * column_bytes / 4, [&](int64_t begin, int64_t end, int) {
    const Budget::Scope uncharged(nullptr);
    for (int64_t index = begin; index < end; ++index) pack_panel(index);
  });
  for (const BytePanel& panel : panels) tables.grow(block ? 0 : panel.bytes);
  release_mapped_pages(values.data(), values.byte_size());
}

}  // namespace offramp::cpu
