#include <cmath>
#include <limits>

#include "import/control.h"
#include "import/ranking.h"
#include "import/tflite/flexbuffer.h"
#include "import/tflite/lowerings.h"

// Picking boxes. Results have a fixed size, and zeros after the last pick.

namespace offramp::tflite {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Value* column(const Emitter& e, Value* matrix, int64_t index) { return e.gather(matrix, e.dim(index), 1); }

/// Gives the first axis the size `size`, with zeros from `count` on.
Value* first_rows(const Emitter& e, Value* x, Value* count, const Dim& size) {
  Value* kept = e.less(e.positions(e.dim(x->shape()[0]), x->rank() - 1), count);
  Dims pads(2 * x->rank(), 0);
  pads[x->rank()] = size - x->shape()[0];
  return e.emit(ops::Pad{}, {e.select(kept, x, e.like(x, 0)), nullptr, e.dims(pads)});
}

Value* overlaps(const Emitter& e, Value* lows, Value* highs, Value* index) {
  const auto area = [&](Value* low, Value* high) {
    return e.reduce(ReduceKind::product, e.unary(UnaryKind::relu, e.sub(high, low)), {1});
  };
  Value* areas = area(lows, highs);
  Value* low = e.binary(BinaryKind::max, lows, e.gather(lows, index));
  Value* common = area(low, e.binary(BinaryKind::min, highs, e.gather(highs, index)));
  Value* ratio = e.div(common, e.sub(e.add(areas, e.gather(areas, index)), common));
  return column(e, e.select(e.less(e.like(common, 0), common), ratio, e.like(common, 0)), 0);
}

/// Each pick lowers the scores of the boxes that it overlaps. Gives the picks, their scores and their number.
Values suppress_softly(const Call& call, const Dim& most) {
  Value* zero = call.scalar(DType::float32, 0);
  // One more box, which is never picked, stands in once all the others are gone.
  Value* boxes = call.concat({call.input(0, 2, 2), call.expand(zero, {1, 4})});
  Value* scores = call.concat({call.input(1, 1, 1), call.with_rank(call.like(zero, -kInfinity), 1)});
  const Values corners{call.slice(boxes, 1, 0, 2), call.slice(boxes, 1, 2, 4)};
  Value* sigma = call.as_scalar(call.input(5));
  Value* decay = call.select(call.less(zero, sigma), call.div(call.like(zero, -0.5), sigma), zero);
  const Values fixed{call.emit(ops::Binary{BinaryKind::min}, corners), call.emit(ops::Binary{BinaryKind::max}, corners),
                     call.as_scalar(call.input(3)), call.as_scalar(call.input(4)), decay};
  const auto iteration = [&](Graph& graph, const Values& arguments) -> Values {
    enum { kScores = 1, kLows, kHighs, kOverlap, kThreshold, kDecay };
    call.set_origin(graph);
    const Emitter e(graph);
    Value* gone = e.scalar(DType::float32, -kInfinity);
    Value* left = e.select(e.less(arguments[kThreshold], arguments[kScores]), arguments[kScores], gone);
    Value* best = e.emit(ops::ArgReduce{ops::ArgReduce::Kind::max, 0}, {left});
    Value* score = e.as_scalar(e.gather(left, best));
    Value* overlap = overlaps(e, arguments[kLows], arguments[kHighs], best);
    left = e.mul(left, e.unary(UnaryKind::exp, e.mul(e.mul(arguments[kDecay], overlap), overlap)));
    left = e.select(e.less(overlap, arguments[kOverlap]), left, gone);
    return {e.less(gone, score), e.emit(ops::ScatterElements{}, {left, best, e.with_rank(gone, 1)}), e.as_scalar(best),
            score};
  };
  const Values picks = emit_loop(call.graph(), {call.dim(most), nullptr, {scores}, fixed}, iteration);
  Value* found = call.cast(call.less(call.like(zero, -kInfinity), picks[2]), DType::int64);
  return {picks[1], picks[2], call.reduce(ReduceKind::sum, found, {0})};
}

Values suppress(const Call& call, const Dim& most) {
  Value* scores = call.input(1, 1, 1);
  // Here an overlap that equals the limit is too much, and so a limit of zero leaves one box.
  Value* limit = call.as_scalar(call.input(3));
  const Values found = call.graph().add_many(
      ops::NonMaxSuppression{},
      {call.with_rank(call.input(0, 2, 2), 3), call.with_rank(scores, 3),
       call.scaled(limit, std::nextafter(1.0F, 0.0F)), call.as_scalar(call.input(4)), call.dims({most})});
  Value* picks = column(call, found[0], 2);
  Value* at_most_one = call.binary(BinaryKind::min, found[1], call.dim(1));
  return {picks, call.gather(scores, picks), call.select(call.less(call.like(limit, 0), limit), found[1], at_most_one)};
}

Values non_max_suppression(const Call& call) {
  const Dim most = call.sizes(call.as_list(call.as_scalar(call.stored(2)))).front();
  const bool has_sigma = call.has_input(5);
  const Values found = has_sigma && call.stored(5)->scalar() != 0 ? suppress_softly(call, most) : suppress(call, most);
  Values results{first_rows(call, found[0], found[2], most)};
  if (has_sigma) results.push_back(first_rows(call, found[1], found[2], most));
  results.push_back(call.as_scalar(found[2]));
  return results;
}

/// From offsets against anchors, which are centres and sizes, to corners.
Value* decode_boxes(const Call& call, const FlexNumbers& options) {
  Value* given = call.input(0, 3, 3);
  Value* codes = call.reshape(given, part_of(given->shape(), 1));
  // The anchors are no weights, but this way they are dequantised once.
  Value* anchors = call.folded_weights(2, 2);
  require(anchors->rank() == 2, "its anchors have {} dimensions; expected 2", anchors->rank());
  const auto unscaled = [&](int64_t first, std::string_view y, std::string_view x) {
    return call.div(call.slice(codes, 1, first, first + 2), call.floats({2}, {options.real(y), options.real(x)}));
  };
  Value* sizes = call.slice(anchors, 1, 2, 4);
  Value* centres = call.mul(unscaled(0, "y_scale", "x_scale"), sizes);
  centres = call.add(centres, call.slice(anchors, 1, 0, 2));
  Value* halves = call.unary(UnaryKind::exp, unscaled(2, "h_scale", "w_scale"));
  halves = call.mul(halves, call.scaled(sizes, 0.5));
  return call.concat({call.sub(centres, halves), call.add(centres, halves)}, 1);
}

/// Gives boxes, classes, scores and their number.
Values detection_post_process(const Call& call) {
  const FlexNumbers options(call.custom_options());
  const int64_t most = options.count("max_detections");
  const int64_t per_box = options.count("max_classes_per_detection");
  const int64_t classes = options.count("num_classes");
  Value* boxes = decode_boxes(call, options);
  Value* scores = call.input(1, 3, 3);
  const Dims size = scores->shape();
  require(may_equal(size[2], classes) || may_equal(size[2], classes + 1),
          "it has {} scores for each box; expected {}, or one more for the background", to_string(size[2]), classes);
  scores = call.slice(call.reshape(scores, {size[1], size[2]}), 1, size[2] - classes, size[2]);

  // A score that equals the threshold passes.
  const float threshold = std::nextafter(static_cast<float>(options.real("nms_score_threshold")), -kInfinity);
  const auto pick = [&](Value* by_class, int64_t limit) {
    return call.graph().add_many(ops::NonMaxSuppression{}, {call.with_rank(boxes, 3), by_class,
                                                            call.like(boxes, options.real("nms_iou_threshold")),
                                                            call.like(boxes, threshold), call.ints({limit})});
  };
  // Each of the three has a row for each pick, with a column for each class that it reports.
  Values found;
  Value* count = nullptr;
  Dims slots{most, per_box};
  if (options.real("use_regular_nms") != 0) {
    Value* by_class = call.with_rank(call.transpose(scores, {1, 0}), 3);
    const Values picks = pick(by_class, std::min(options.count("detections_per_class", 100), most));
    const Dim& capacity = picks[0]->shape()[0];
    Value* candidates = call.select(call.less(call.positions(call.dim(capacity)), picks[1]),
                                    call.emit(ops::GatherND{}, {by_class, picks[0]}), call.like(scores, -kInfinity));
    const Ranked best = top_k(call, candidates, call.dim(min(capacity, most)), 0);
    Value* rows = call.gather(picks[0], best.positions);
    found = {call.slice(rows, 1, 2, 3), call.slice(rows, 1, 1, 2), call.with_trailing_axes(best.values, 1)};
    count = call.binary(BinaryKind::min, picks[1], call.dim(most));
    slots = {most * per_box, 1};
  } else {
    const Values picks = pick(call.reshape(call.reduce(ReduceKind::max, scores, {1}), {1, 1, size[1]}), most);
    Value* places = column(call, picks[0], 2);
    const Ranked best = top_k(call, call.gather(scores, places), call.dim(std::min(per_box, classes)), 1);
    found = {call.expand(call.with_trailing_axes(places, 1), best.values->shape()), best.positions, best.values};
    count = picks[1];
  }
  found = {call.gather(boxes, found[0]), call.cast(found[1], DType::float32), found[2]};
  for (Value*& x : found) {
    Dims pads(2 * x->rank(), 0);
    pads[x->rank() + 1] = slots[1] - x->shape()[1];
    x = call.emit(ops::Pad{}, {first_rows(call, x, count, slots[0]), nullptr, call.dims(pads)});
    x = call.reshape(x, joined({1, most * per_box}, part_of(x->shape(), 2)));
  }
  return joined(found, {call.cast(count, DType::float32)});
}

}  // namespace

Lowerings detection_lowerings() {
  return {
      {"NON_MAX_SUPPRESSION_V4", non_max_suppression, 5},
      {"NON_MAX_SUPPRESSION_V5", non_max_suppression, 6},
      {"TFLite_Detection_PostProcess", detection_post_process, 3},
  };
}

}  // namespace offramp::tflite
