#include "cpu/integer/stored_panels.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/memory.h"

namespace offramp::cpu {
namespace {

Ints layout_sizes(const ByteWeights& weights, const kernels::IntegerKernels& kernels, const BytePanels& sized) {
  Ints sizes{weights.groups, weights.columns, weights.depth,     weights.column_stride,
             kernels.lanes,  sized.width,     kernels.short_sums};
  const kernels::StagedKernels staged = sized.staged ? *sized.staged : kernels::StagedKernels{};
  sizes.insert(sizes.end(), {staged.tap_step, staged.depth_step, staged.column_bytes});
  sizes.insert(sizes.end(), weights.rows.begin(), weights.rows.end());
  return sizes;
}

void require_sound(bool sound) { require(sound, "the file is damaged: its packed weights do not fit their index"); }

class IndexReader {
 public:
  explicit IndexReader(std::string_view bytes) : rest_(bytes) {}

  std::vector<int32_t> take(int64_t count) {
    require_sound(count >= 0 && count <= rest_.size() / sizeof(int32_t));
    std::vector<int32_t> values(count);
    rest_.copy(reinterpret_cast<char*>(values.data()), count * sizeof(int32_t));
    rest_.remove_prefix(count * sizeof(int32_t));
    return values;
  }
  int32_t number() { return take(1)[0]; }
  std::vector<int32_t> list() { return take(number()); }

 private:
  std::string_view rest_;
};

/// Some bytes of some quads of a panel, which lie evenly spaced.
struct Strand {
  int64_t first_quad;
  int64_t end_quad;
  int64_t quad_step;
  int64_t first_byte;
  int64_t byte_step;
  int64_t offset;
};

std::vector<Strand> strands_of(const BytePanel& panel, const BytePanels& all, const kernels::IntegerKernels& kernels) {
  const int64_t quad_bytes = 4 * panel.vectors * kernels.lanes;
  const int64_t whole = panel.whole_quads;
  if (all.staged && all.staged->column_bytes == 8) return {{0, whole, 2, 0, 1, 0}, {1, whole, 2, 0, 1, 4}};
  if (!kernels.short_sums) return {{0, whole, 1, 0, 1, 0}};
  return {{0, whole, 1, 0, 2, 0},
          {0, whole, 1, 1, 2, whole * quad_bytes},
          {whole, static_cast<int64_t>(panel.places.size()), 1, 0, 1, 2 * whole * quad_bytes}};
}

bool is_spaced_by(const QuadSource& quad, int64_t stride) {
  const std::array<int64_t, 4>& at = quad.offsets;
  return quad.mask == ~0U && at[1] == at[0] + stride && at[2] == at[1] + stride && at[3] == at[2] + stride;
}

}  // namespace

StoredPanels::StoredPanels(const ByteWeights& weights, const kernels::IntegerKernels& kernels,
                           const std::vector<QuadSource>& sources, const BytePanels& sized)
    : weights_(weights),
      kernels_(kernels),
      sources_(sources),
      stored_(weights.values, "byte panels", layout_sizes(weights, kernels, sized)) {}

bool StoredPanels::load(BytePanels& all) const {
  const Packing* packing = stored_.find();
  if (!packing) return false;
  std::vector<bool> is_place(weights_.rows.size());
  for (const QuadSource& quad : sources_) is_place[quad.place] = true;
  const auto is_sound = [&](int32_t place) { return place >= 0 && place < is_place.size() && is_place[place]; };

  IndexReader index(packing->index.view);
  std::string_view rest = packing->weights.view;
  all.column_sums = index.take(static_cast<int64_t>(all.column_sums.size()));
  for (int64_t i = 0; i < all.panels.size(); ++i) {
    BytePanel& panel = all.panels[i];
    const int64_t columns = std::min(all.width, weights_.columns - i % all.panels_per_group * all.width);
    panel.vectors = ceil_div(columns, kernels_.lanes);
    panel.whole_quads = index.number();
    panel.runs = index.list();
    panel.places = index.list();
    const auto quads = static_cast<int64_t>(all.staged ? sources_.size() : panel.places.size());
    panel.bytes = (quads + (kernels_.short_sums ? panel.whole_quads : 0)) * 4 * panel.vectors * kernels_.lanes;
    require_sound(panel.whole_quads >= 0 && panel.places.size() <= sources_.size() && panel.bytes <= rest.size() &&
                  std::ranges::all_of(panel.places, is_sound) &&
                  std::ranges::all_of(panel.runs, [&](int32_t run) { return run > 0 && kernels_.short_sums; }) &&
                  std::accumulate(panel.runs.begin(), panel.runs.end(), panel.whole_quads) == quads);
    panel.weights = {packing->weights.owner, reinterpret_cast<const std::byte*>(rest.data())};
    rest.remove_prefix(panel.bytes);
  }
  return true;
}

void StoredPanels::store(const BytePanels& all) const {
  if (!stored_.is_wanted()) return;
  size_t size = 0;
  for (const BytePanel& panel : all.panels) size += panel.bytes;
  const std::shared_ptr<std::byte> memory = allocate(size);
  std::vector<int32_t> index = all.column_sums;
  Pieces pieces;
  for (int64_t i = 0, offset = 0; i < all.panels.size(); offset += all.panels[i++].bytes) {
    const BytePanel& panel = all.panels[i];
    std::copy_n(panel.weights.get(), panel.bytes, memory.get() + offset);
    describe(all, i, offset, pieces);
    index.push_back(static_cast<int32_t>(panel.whole_quads));
    for (const std::vector<int32_t>* list : {&panel.runs, &panel.places}) {
      index.push_back(static_cast<int32_t>(list->size()));
      index.insert(index.end(), list->begin(), list->end());
    }
  }
  Packing packing{.weights = {{reinterpret_cast<const char*>(memory.get()), size}, memory},
                  .index = share_bytes(std::move(index)),
                  .flip = weights_.flip()};
  pieces.move_to(packing);
  stored_.add(std::move(packing));
}

void StoredPanels::describe(const BytePanels& all, int64_t index, int64_t offset, Pieces& pieces) const {
  const BytePanel& panel = all.panels[index];
  const int64_t quad_bytes = 4 * panel.vectors * kernels_.lanes;
  const int64_t column = index % all.panels_per_group * all.width;
  const int64_t stride = weights_.rows.size() > 1 ? weights_.rows[1] - weights_.rows[0] : 0;
  const Piece base{.first = (index / all.panels_per_group * weights_.columns + column) * weights_.column_stride,
                   .columns = std::min(all.width, weights_.columns - column),
                   .column_pitch = all.staged ? all.staged->column_bytes : 4,
                   .column_stride = weights_.column_stride};
  const auto source_of = [&](int64_t quad) -> const QuadSource& {
    return all.staged ? sources_[quad]
                      : *std::ranges::lower_bound(sources_, panel.places[quad], {}, &QuadSource::place);
  };
  for (const Strand& strand : strands_of(panel, all, kernels_)) {
    Piece even = base;
    even.first += strand.first_byte * stride;
    even.row_pitch = strand.quad_step * quad_bytes;
    even.run = 4 / strand.byte_step;
    even.run_pitch = strand.byte_step;
    even.run_stride = strand.byte_step * stride;
    Ints rows;
    for (int64_t quad = strand.first_quad; quad < strand.end_quad; quad += strand.quad_step) {
      const int64_t at = offset + strand.offset + (quad - strand.first_quad) * quad_bytes;
      const QuadSource& source = source_of(quad);
      if (is_spaced_by(source, stride)) {
        if (rows.empty()) even.offset = at;
        rows.push_back(source.offsets[0]);
        continue;
      }
      pieces.add(even, std::exchange(rows, {}));
      for (int64_t byte = strand.first_byte; byte < 4; byte += strand.byte_step) {
        Piece lone = base;
        lone.offset = at + byte - strand.first_byte;
        if (source.mask >> (8 * byte) & 1) pieces.add(lone, {&source.offsets[byte], 1});
      }
    }
    pieces.add(even, rows);
  }
}

}  // namespace offramp::cpu
