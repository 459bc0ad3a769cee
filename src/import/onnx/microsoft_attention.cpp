#include "import/formulas.h"
#include "import/onnx/heads.h"
#include "import/onnx/lowerings.h"

// ONNX Runtime's attention ops. B is the batch, L a sequence, H the heads and D the size of each.

namespace offramp::onnx {
namespace {

void require_off(const Call& call, std::initializer_list<std::string_view> options) {
  for (const std::string_view name : options)
    require_supported(call.integer(name, 0) <= 0, "its {} is not supported", name);
}

/// Which keys count, from a list of where each sequence ends. One twice as long as the batch goes on to where each
/// starts.
Value* keys_within(const Call& call, Value* bounds, const Dim& batch, const Dim& keys) {
  bounds = call.cast(bounds, DType::int64);
  Value* places = call.positions(call.dim(keys));
  Value* before_end = call.less(places, call.with_trailing_axes(call.slice(bounds, 0, 0, batch), 3));
  const Dim& length = bounds->shape().front();
  if (length == batch) return before_end;
  Value* has_starts = call.equal(call.dim(length), call.dim(batch * 2));
  Value* starts = call.select(has_starts, call.slice(bounds, 0, length - batch, length), call.dim(0));
  return call.binary(BinaryKind::bit_and, before_end, call.less_equal(call.with_trailing_axes(starts, 3), places));
}

/// Of Attention and MultiHeadAttention, which add a large number to the score of padding instead of hiding it.
Scoring read_scoring(const Call& call, const Value* q, const Dim& keys, const Dim& past, size_t mask_index) {
  Scoring scoring{scale_unless_zero(call)};
  const Dim& queries = q->shape()[1];
  if (Value* mask = call.optional_input(mask_index)) {
    require_supported(mask->rank() >= 1 && mask->rank() <= 3, "its mask has {} dimensions; 1 to 3 are supported",
                      mask->rank());
    Value* counts = mask->rank() == 1 ? keys_within(call, mask, q->shape()[0], keys)
                                      : call.unsqueeze(call.less(call.like(mask, 0), mask),
                                                       call.ints(mask->rank() == 2 ? Ints{1, 2} : Ints{1}));
    scoring.add_bias(call, call.select(counts, call.like(q, 0), call.like(q, call.real("mask_filter_value", -10000))));
  }
  if (call.optional_input(5)) scoring.add_bias(call, call.input(5, 4, 4));
  // A lone query sees every key.
  if (call.flag("unidirectional") && queries != 1) {
    scoring.allow_only(call, causal_mask(call, queries, keys, past + max(Dim(2) - queries, 0) * keys));
  }
  return scoring;
}

Values fused_attention(const Call& call) {
  require_off(call, {"do_rotary", "past_present_share_buffer"});
  Value* weights = call.input(1, 2, 2);
  const Dim& total = weights->shape()[1];
  const Dims widths =
      call.has("qkv_hidden_sizes") ? to_dims(call.integers("qkv_hidden_sizes")) : Dims(3, floor_div(total, 3));
  require(widths.size() == 3 && may_equal(widths[0] + widths[1] + widths[2], total),
          "its weights have {} columns; its queries, keys and values take {}", to_string(total), to_string(widths));
  Value* projected = call.emit(ops::MatMul{}, {call.input(0, 3, 3), weights, call.optional_input(2)});
  const auto part = [&](const Dim& first, const Dim& width) {
    return split_heads(call, call.slice(projected, 2, first, first + width), head_count(call, "num_heads"));
  };
  Value* past = call.optional_input(4) ? call.input(4, 5, 5) : nullptr;
  Value* q = part(0, widths[0]);
  const Cached keys = with_past(call, part(widths[0], widths[1]), past ? call.gather(past, call.dim(0)) : nullptr);
  const Cached values =
      with_past(call, part(total - widths[2], widths[2]), past ? call.gather(past, call.dim(1)) : nullptr);
  const Scoring scoring = read_scoring(call, q, keys.all->shape()[1], past ? past->shape()[3] : 0, 3);
  Value* y = join_heads(call, attend(call, q, keys.all, values.all, scoring));
  if (!call.wants_output(1)) return {y};
  return {y, call.concat({call.with_rank(keys.present, 5), call.with_rank(values.present, 5)})};
}

/// The queries, keys and values of a MultiHeadAttention, however it packs them, with their biases.
Values unpack_inputs(const Call& call) {
  const int64_t heads = head_count(call, "num_heads");
  Values parts(3);
  Dim first = 0;
  for (int64_t i = 0; i < 3; ++i) {
    int64_t holder = i;
    if (call.input(0)->rank() == 5) holder = 0;
    if (holder == 2 && call.input(1)->rank() == 5) holder = 1;
    Value* x = call.input(holder, 3, 5);
    // Keys and values in the layout of a cache have had their bias already.
    if (x->rank() == 4) {
      require(i > 0, "its queries have 4 dimensions; expected 3 or 5");
      parts[i] = swap_heads(call, x);
      continue;
    }
    parts[i] = x->rank() == 5 ? call.gather(x, call.dim(i - holder), 3) : split_heads(call, x, heads);
    if (!call.optional_input(3)) continue;
    const Dims row{heads, parts[i]->shape()[3]};
    parts[i] = call.add(parts[i], call.reshape(call.slice(call.input(3, 1, 1), 0, first, first + product(row)), row));
    first = first + product(row);
  }
  return parts;
}

Values multi_head_attention(const Call& call) {
  require_supported(!call.optional_input(8) && !call.optional_input(9), "a cache of fixed size is not supported");
  require_supported(!call.wants_output(3), "its output of scores is not supported");
  const Values parts = unpack_inputs(call);
  Value* past = call.optional_input(6) ? call.input(6, 4, 4) : nullptr;
  const Cached keys = with_past(call, parts[1], past);
  const Cached values = with_past(call, parts[2], past ? call.input(7, 4, 4) : nullptr);
  const Scoring scoring = read_scoring(call, parts[0], keys.all->shape()[1], past ? past->shape()[2] : 0, 4);
  return {join_heads(call, attend(call, parts[0], keys.all, values.all, scoring)), keys.present, values.present};
}

/// By the angles that the tables in inputs `tables` and `tables + 1` hold for positions [B or 1, L].
Value* rotate_at(const Call& call, Value* x, Value* positions, size_t tables, bool interleaved) {
  Value* cos = call.gather(call.input(tables, 2, 2), positions);
  Value* sin = call.gather(call.input(tables + 1, 2, 2), positions);
  return rotate_pairs(call, x, cos, sin, cos->shape()[2] * 2, interleaved);
}

Values fused_rotary_embedding(const Call& call) {
  require_off(call, {"is_packed_batching"});
  require_supported(call.real("scale", 1) == 1, "its scale is not supported");
  Value* given = call.input(0, 3, 4);
  const Dim rotated = call.input(2, 2, 2)->shape()[1] * 2;
  const int64_t declared = call.integer("rotary_embedding_dim", 0);
  require_supported(declared == 0 || may_equal(rotated, declared), "it rotates {} features; its tables are for {}",
                    declared, to_string(rotated));
  const bool counts_heads = call.integer("num_heads", 0) != 0;
  Value* x = given->rank() == 4
                 ? swap_heads(call, given)
                 : split_heads(call, given,
                               counts_heads ? head_count(call, "num_heads") : floor_div(given->shape()[2], rotated));
  Value* positions = call.input(1, 0, 2);
  // One number is the position of the first token.
  if (positions->rank() < 2) {
    positions = call.with_rank(call.add(call.positions(call.dim(x->shape()[1])), call.as_scalar(positions)), 2);
  }
  Value* y = rotate_at(call, x, positions, 2, call.flag("interleaved"));
  return {given->rank() == 4 ? swap_heads(call, y) : join_heads(call, y)};
}

/// A cache [B, H, length, D] that holds each sequence's past up to the first of `places`, then `fresh`, then zeros.
Value* extend_cache(const Call& call, Value* past, Value* fresh, Value* places, const Dim& length) {
  Value* update = swap_heads(call, fresh);
  const Dims& in = update->shape();
  Value* indices = call.unsqueeze(places, call.ints({1, 3}));
  Value* cache = call.expand(call.like(fresh, 0), {in[0], in[1], length, in[3]});
  if (past) {
    Value* padded = call.emit(ops::Pad{}, {past, nullptr, call.dims({0, 0, 0, 0, 0, 0, length - past->shape()[2], 0})});
    Value* kept = call.less(call.positions(call.dim(length), 1), call.slice(indices, 2, 0, 1));
    cache = call.select(kept, padded, call.like(fresh, 0));
  }
  return call.emit(ops::ScatterElements{2}, {cache, call.expand(indices, in), update});
}

Values unpack_groups(const Call& call) {
  const Dim heads = head_count(call, "num_heads");
  const Dim shared = head_count(call, "kv_num_heads");
  if (call.optional_input(1)) {
    return {split_heads(call, call.input(0), heads), split_heads(call, call.input(1), shared),
            split_heads(call, call.input(2), shared)};
  }
  Value* all = split_heads(call, call.input(0), heads + shared * 2);
  return {call.slice(all, 2, 0, heads), call.slice(all, 2, heads, heads + shared),
          call.slice(all, 2, heads + shared, heads + shared * 2)};
}

Values group_query_attention(const Call& call) {
  require_off(call, {"qk_output", "smooth_softmax"});
  require_supported(!call.optional_input(11), "its head_sink is not supported");
  Values parts = unpack_groups(call);
  const Dim queries = parts[0]->shape()[1];
  const Dim total = as_size(call, call.input(6));
  Value* past = call.optional_input(3) ? call.input(3, 4, 4) : nullptr;
  const Dim length = past ? max(total, past->shape()[2]) : total;

  // A first prompt starts at zero, whatever its padding; later tokens end where their sequence does.
  Value* lasts = call.reshape(call.cast(call.input(5), DType::int64), {parts[0]->shape()[0], 1});
  Value* firsts =
      call.select(call.equal(call.dim(total), call.dim(queries)), call.dim(0), call.sub(lasts, call.dim(queries - 1)));
  Value* places = call.add(firsts, call.positions(call.dim(queries)));
  for (size_t i = 0; i < 2 && call.flag("do_rotary"); ++i) {
    parts[i] = rotate_at(call, parts[i], call.optional_input(9) ? call.input(9, 2, 2) : places, 7,
                         call.flag("rotary_interleaved"));
  }
  Value* keys = extend_cache(call, past, parts[1], places, length);
  Value* values = extend_cache(call, past ? call.input(4, 4, 4) : nullptr, parts[2], places, length);

  Scoring scoring{.scale = scale_unless_zero(call), .cap = call.real("softcap", 0), .nan_to_zero = true};
  Value* key_places = call.positions(call.dim(total));
  Value* distances = call.sub(call.unsqueeze(places, call.ints({1, 3})), key_places);
  scoring.allow_only(call, call.less_equal(call.dim(0), distances));
  scoring.allow_only(call, call.less_equal(key_places, call.with_trailing_axes(lasts, 2)));
  if (const int64_t window = call.integer("local_window_size", -1); window >= 0) {
    scoring.allow_only(call, call.less(distances, call.dim(window)));
  }
  if (call.optional_input(10)) scoring.add_bias(call, call.input(10, 4, 4));
  const auto in_use = [&](Value* cache) { return swap_heads(call, call.slice(cache, 2, 0, total)); };
  return {join_heads(call, attend(call, parts[0], in_use(keys), in_use(values), scoring)), keys, values};
}

}  // namespace

Lowerings microsoft_attention_lowerings() {
  return {
      {"com.microsoft.Attention", widened<fused_attention>, 7,
       "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes rotary_embedding_dim scale "
       "unidirectional"},
      {"com.microsoft.GroupQueryAttention", widened<group_query_attention>, 12,
       "do_rotary kv_num_heads local_window_size num_heads qk_output rotary_interleaved scale smooth_softmax softcap"},
      {"com.microsoft.MultiHeadAttention", widened<multi_head_attention>, 10,
       "mask_filter_value num_heads scale unidirectional"},
      {"com.microsoft.RotaryEmbedding", widened<fused_rotary_embedding>, 4,
       "interleaved is_packed_batching num_heads rotary_embedding_dim scale"},
  };
}

}  // namespace offramp::onnx
