#include <cmath>
#include <utility>

#include "base/watch.h"
#include "cpu/attention/masks.h"
#include "cpu/pace.h"
#include "cpu/products/packing.h"
#include "cpu/scratch.h"
#include "kernels/matrix.h"
#include "kernels/vector.h"

// Everything is computed transposed, with a query in each lane, so that the softmax never crosses a vector. A task
// takes a few panels of one head's queries past its keys, a tile at a time:
//
//   scores[key][query] = keys[key][feature] queries[feature][query]
//   totals[feature][query] += values[feature][key] exp(scores[key][query] - the query's greatest score so far)
//
// The scores stay in the L1 cache and the panels in the L2, however long the sequence is.

namespace offramp::cpu {
namespace {

constexpr int64_t kMostTaskQueries = 320;

class TiledAttention {
 public:
  TiledAttention(const ops::Attention& op, const Signature& signature, const AttentionLayout& layout, Kernel& kernel)
      : op_(op),
        kernels_(signature.kernels),
        layout_(layout),
        panels_(layout_.queries, kernels_),
        tasks_per_head_(count_tasks(signature.threads)),
        widest_(kernels_.matrix.panel_columns),
        panel_floats_((layout_.depth + layout_.value_depth + 2) * widest_),
        states_(kernel, signature, ceil_div(panels_.count(), tasks_per_head_) * panel_floats_),
        scores_(kernel, signature, kTileKeys * widest_),
        bias_(kernel, signature, kTileKeys * widest_),
        mask_(kernel, signature, kTileKeys * widest_ / 2) {}

  void operator()(const Call& call) const {
    const int64_t count = layout_.heads * tasks_per_head_;
    call.pool.run(count, [&](int64_t index, int worker) {
      const auto task = [&](int64_t number) -> Task {
        const int64_t part = number % tasks_per_head_;
        return {call, worker, layout_.head(call, number / tasks_per_head_), panels_.count() * part / tasks_per_head_,
                panels_.count() * (part + 1) / tasks_per_head_};
      };
      run_task(task(index), task(std::min(index + 1, count - 1)));
    });
  }

 private:
  struct Task {
    const Call& call;
    int worker;
    Head head;
    int64_t first_panel;
    int64_t end_panel;
  };

  /// Each of its arrays has rows of `width`.
  struct Panel {
    int64_t first_query;
    int64_t count;
    int64_t width;
    float* tops;
    float* sums;
    float* queries;
    float* totals;
  };

  int64_t count_tasks(int threads) const {
    const int64_t for_threads = threads == 1 ? 1 : ceil_div(int64_t{4} * threads, layout_.heads);
    return std::min(std::max(ceil_div(layout_.queries, kMostTaskQueries), for_threads), panels_.count());
  }

  Panel panel_of(const Task& task, int64_t index) const {
    float* state = states_.of(task.call, task.worker) + (index - task.first_panel) * panel_floats_;
    return {.first_query = panels_.first_column(index),
            .count = panels_.columns(index),
            .width = panels_.width(index),
            .tops = state,
            .sums = state + widest_,
            .queries = state + 2 * widest_,
            .totals = state + (2 + layout_.depth) * widest_};
  }

  /// `next` is the task that this thread is likely to do next.
  void run_task(const Task& task, const Task& next) const {
    const Head& head = task.head;
    for (int64_t index = task.first_panel; index < task.end_panel; ++index) start(head, panel_of(task, index));
    std::optional<bool> modest_queries;
    Pace pace;
    for (int64_t first = 0; first < layout_.keys; first += kTileKeys) {
      const int64_t keys = keys_from(first);
      std::optional<bool> modest_keys;
      const auto all_modest = [&] {
        if (!modest_queries) modest_queries = queries_are_modest(task);
        if (!modest_keys) {
          modest_keys = is_modest(head.keys.from(first), keys, layout_.depth) &&
                        is_modest(head.values.from(first), keys, layout_.value_depth);
        }
        return *modest_queries && *modest_keys;
      };
      for (int64_t index = task.first_panel; index < task.end_panel; ++index) {
        const Panel panel = panel_of(task, index);
        pace.add(kTileKeys * (panel_floats_ / 8));
        TileMasks masks{kernels_, head.bias.from(panel.first_query, first), head.mask.from(panel.first_query, first),
                        panel.count, keys};
        const int64_t visible = first == 0 ? keys : masks.visible_keys(static_cast<float>(op_.fill));
        if (visible < keys && outweighs_hidden_keys(panel) && all_modest()) masks.keys = visible;
        if (masks.keys > 0) attend(task, panel, first, masks, upcoming(task, next, index, first));
      }
    }
    for (int64_t index = task.first_panel; index < task.end_panel; ++index) finish(head, panel_of(task, index));
  }

  int64_t keys_from(int64_t first) const { return std::min(kTileKeys, layout_.keys - first); }

  struct Needs {
    std::array<kernels::StridedRows, 5> list;
    int64_t count = 0;

    template <class T>
    void add(const HeadRows<T>& from, int64_t rows, int64_t columns) {
      list[count++] = {from.data, from.stride, rows, columns};
    }
  };

  /// What to fetch during the tile of this panel and these keys.
  Needs upcoming(const Task& task, const Task& next, int64_t panel, int64_t first_key) const {
    const bool last_panel = panel + 1 == task.end_panel;
    const bool last_keys = first_key + kTileKeys >= layout_.keys;
    const Task& owner = last_panel && last_keys ? next : task;
    const int64_t next_panel = last_panel ? owner.first_panel : panel + 1;
    const int64_t next_key = !last_panel ? first_key : last_keys ? 0 : first_key + kTileKeys;
    Needs needs;
    if (last_keys) {
      needs.add(task.head.output.from(panels_.first_column(panel)), panels_.columns(panel), layout_.value_depth);
      const int64_t peer = std::min(next.first_panel + panel - task.first_panel, next.end_panel - 1);
      needs.add(next.head.queries.from(panels_.first_column(peer)), panels_.columns(peer), layout_.depth);
    }
    if (last_panel) {
      needs.add(owner.head.keys.from(next_key), keys_from(next_key), layout_.depth);
      needs.add(owner.head.values.from(next_key), keys_from(next_key), layout_.value_depth);
    }
    if (const HeadRows<const float>& bias = owner.head.bias; bias.stride != 0 && bias.step != 0) {
      needs.add(bias.from(panels_.first_column(next_panel), next_key), panels_.columns(next_panel),
                keys_from(next_key));
    }
    return needs;
  }

  void attend(const Task& task, const Panel& panel, int64_t first_key, const TileMasks& masks,
              const Needs& needs) const {
    kernels_.matrix.attend({.width = panel.width,
                            .key_count = masks.keys,
                            .depth = layout_.depth,
                            .value_depth = layout_.value_depth,
                            .keys = &task.head.keys.at(first_key),
                            .key_stride = task.head.keys.stride,
                            .values = &task.head.values.at(first_key),
                            .value_stride = task.head.values.stride,
                            .queries = panel.queries,
                            .bias = masks.bias_by_key(panel.width, bias_.of(task.call, task.worker)),
                            .mask = masks.mask_by_key(panel.width, mask_.of(task.call, task.worker)),
                            .fill = static_cast<float>(op_.fill),
                            .scores = scores_.of(task.call, task.worker),
                            .first = first_key == 0,
                            .tops = panel.tops,
                            .sums = panel.sums,
                            .totals = panel.totals,
                            .upcoming = needs.list.data(),
                            .upcoming_count = needs.count});
  }

  // Hidden keys are skipped only where their weights would be exactly zero, and would meet no NaN or infinity.

  static bool outweighs_hidden_keys(const Panel& panel) {
    return std::all_of(panel.tops, panel.tops + panel.count, [](float top) { return top > kHidingScore / 2; });
  }

  bool is_modest(const HeadRows<const float>& rows, int64_t count, int64_t depth) const {
    return kernels_.matrix.magnitude(rows.data, rows.stride, count, depth) < 1e9F;
  }

  bool queries_are_modest(const Task& task) const {
    for (int64_t index = task.first_panel; index < task.end_panel; ++index) {
      const Panel panel = panel_of(task, index);
      if (!is_modest({panel.queries, panel.width, 1}, layout_.depth, panel.width)) return false;
    }
    return true;
  }

  void start(const Head& head, const Panel& panel) const {
    const int64_t floats = layout_.depth * panel.width;
    if (panel.count < panel.width) std::fill_n(panel.queries, floats, 0.0F);
    kernels_.vector.transpose(&head.queries.at(panel.first_query), head.queries.stride, panel.queries, panel.width,
                              layout_.depth, panel.count);
    const auto scale = static_cast<float>(op_.scale);
    kernels_.vector.combine(kernels::Arithmetic::mul, {panel.queries, 0, false}, {&scale, 0, true}, panel.queries, 0, 1,
                            floats);
  }

  void finish(const Head& head, const Panel& panel) const {
    for (int64_t query = 0; query < panel.count && op_.nan_to_zero; ++query) {
      if (panel.sums[query] > 0) continue;
      // A sum of zero comes of weights that are zero already.
      if (std::isnan(panel.sums[query])) total_without_weights(head, panel, query);
      panel.sums[query] = 1;
    }
    kernels_.vector.map(kernels::Function::reciprocal, panel.sums, panel.sums, panel.width);
    kernels_.vector.combine(kernels::Arithmetic::mul, {panel.totals, panel.width, false}, {panel.sums, 0, false},
                            panel.totals, panel.width, layout_.value_depth, panel.width);
    kernels_.vector.transpose(panel.totals, panel.width, &head.output.at(panel.first_query), head.output.stride,
                              panel.count, layout_.value_depth);
  }

  /// Zero, or NaN where a value is not finite.
  void total_without_weights(const Head& head, const Panel& panel, int64_t query) const {
    stop_if_asked();
    for (int64_t feature = 0; feature < layout_.value_depth; ++feature) {
      float total = 0;
      for (int64_t key = 0; key < layout_.keys; ++key) total += 0 * head.values.at(key, feature);
      panel.totals[feature * panel.width + query] = total;
    }
  }

  ops::Attention op_;
  const kernels::Table& kernels_;
  AttentionLayout layout_;
  Panels panels_;
  int64_t tasks_per_head_;
  int64_t widest_;
  int64_t panel_floats_;
  WorkerArrays<float> states_;
  WorkerArrays<float> scores_;
  WorkerArrays<float> bias_;
  WorkerArrays<uint32_t> mask_;
};

}  // namespace

Kernel prepare_tiled_attention(const ops::Attention& op, const Signature& signature, const AttentionLayout& layout) {
  Kernel kernel{"tiled attention float32"};
  kernel.run = TiledAttention(op, signature, layout, kernel);
  return kernel;
}

}  // namespace offramp::cpu
