#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "cpu/constants.h"
#include "offload/decompose/rules.h"
#include "ops/geometry.h"

namespace offramp::offload::terms {
namespace {

/// How a kernel slides along one spatial axis. The default is an axis of one element that stays so.
struct Slide {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;

  int64_t extent() const { return (kernel - 1) * dilation + 1; }
};

using Slides = std::vector<Slide>;

Ints each(const Slides& slides, int64_t Slide::*field) {
  Ints values(slides.size());
  std::ranges::transform(slides, values.begin(), field);
  return values;
}

Ints joined(Ints first, const Ints& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Ints inserted(Ints values, int64_t index, int64_t value) {
  values.insert(values.begin() + index, value);
  return values;
}

Ints kernel_of(Term weights) {
  const Ints shape = weights.shape();
  return {shape.begin() + 2, shape.end()};
}

Slides slides_of(const ops::Window& window, const Ints& kernel, Term x) {
  Slides slides(kernel.size());
  for (int64_t i = 0; i < std::ssize(kernel); ++i) {
    const ops::Margins margins = ops::window_margins(window, i, x.size(i + 1), kernel[i]);
    slides[i] = {kernel[i], window.stride(i), kernel[i] > 1 ? window.dilation(i) : 1, margins.before, margins.after};
  }
  return slides;
}

ops::Window window_of(const Slides& slides) {
  return {each(slides, &Slide::stride), each(slides, &Slide::dilation),
          joined(each(slides, &Slide::before), each(slides, &Slide::after))};
}

bool has_pads(const Slides& slides) {
  return std::ranges::any_of(slides, [](const Slide& slide) { return slide.before != 0 || slide.after != 0; });
}

Slides without_pads(Slides slides) {
  for (Slide& slide : slides) slide.before = slide.after = 0;
  return slides;
}

/// As a Pad takes them for an image.
Ints image_pads(const Slides& slides) {
  const auto side = [&](int64_t Slide::*field) { return joined(inserted(each(slides, field), 0, 0), {0}); };
  return joined(side(&Slide::before), side(&Slide::after));
}

/// Whether it is known before the run, as floats or as quantised integers.
bool is_fixed(Term x) {
  return x->constant || (x->made_by<ops::Dequantize>() && x->producer->inputs.front()->constant);
}

/// A convolution of either kind, a group at a time. The first axis of the weights runs through the groups.
Term by_groups(const Op& one_group, int64_t groups, const Refused& node) {
  Terms parts;
  parts.reserve(groups);
  for (int64_t group = 0; group < groups; ++group) {
    const auto part = [&](Term x, int64_t axis) {
      return x ? x.slice(axis, x.size(axis) / groups * group, x.size(axis) / groups) : x;
    };
    parts.push_back(part(node[0], node.rank() - 1).apply(one_group, {part(node[1], 0), part(node[2], 0)}));
  }
  return concat(parts, node.rank() - 1);
}

/// A convolution of three or more axes is the sum, over the taps of the first, of ones that take it as the batch.
Term by_planes(const ops::Conv& op, const Slides& slides, const Refused& node) {
  const Slide& first = slides.front();
  if (first.kernel > kMostParts) return node.none();
  const ops::Conv plane_op{window_of({slides.begin() + 1, slides.end()}), op.groups, op.exact};
  const Term x = node[0].around(1).pad(1, first.before, first.after);
  const Term weights = node[1].around(2);
  Ints planes = node[0].shape();
  planes.erase(planes.begin());
  planes.front() = node.shape[0] * node.shape[1];
  Ints kernel = node[1].shape();
  kernel.erase(kernel.begin() + 2);
  Term sum = node.none();
  for (int64_t tap = 0; tap < first.kernel; ++tap) {
    const Term seen = x.slice(1, tap * first.dilation, node.shape[1], first.stride).reshape(planes);
    sum = biased(seen.apply(plane_op, {weights.slice(1, tap, 1).reshape(kernel), sum ? node.none() : node[2]}), sum);
  }
  return sum;
}

/// A 2-D convolution without pads, from the pixels that each tap sees. It is dense, or has one output for each channel.
Term by_taps(const ops::Conv& op, const Slides& slides, const Refused& node) {
  const Term x = node[0];
  const int64_t channels = x.size(3);
  const int64_t outputs = node.shape[3];
  const int64_t taps = slides[0].kernel * slides[1].kernel;
  const Ints counts = with_size(node.shape, 3, channels);
  const auto product = [&](Term patches) {
    const Term weights = node[1].transpose({0, 2, 3, 1}).reshape({outputs, taps * channels});
    return patches.reshape({element_count(counts, 0, 3), taps * channels})
        .apply(ops::MatMul{.transpose_b = true}, {weights, node[2]});
  };
  const auto tiles = [](const Slide& slide) { return slide.kernel == slide.stride && slide.dilation == 1; };
  if (op.groups == 1 && std::ranges::all_of(slides, tiles)) {
    const Ints covered{counts[0], counts[1] * slides[0].kernel, counts[2] * slides[1].kernel, channels};
    const Ints patches{counts[0] * counts[1], slides[0].kernel, counts[2], slides[1].kernel * channels};
    return product(x.slice(Ints(4), covered, Ints(4, 1)).reshape(patches).transpose({0, 2, 1, 3}));
  }
  if (taps > kMostParts) return node.none();
  Terms seen;
  seen.reserve(taps);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Ints starts{0, tap / slides[1].kernel * slides[0].dilation, tap % slides[1].kernel * slides[1].dilation, 0};
    seen.push_back(x.slice(starts, counts, {1, slides[0].stride, slides[1].stride, 1}));
  }
  if (op.groups == 1) return product(concat(seen, 3));
  const Term weights = node[1].reshape({channels, taps});
  Term sum = node[2];
  for (int64_t tap = 0; tap < taps; ++tap) sum = biased(seen[tap] * weights.slice(1, tap, 1).reshape({channels}), sum);
  return sum;
}

/// A transposed convolution without pads or bias, as a plain one with an output channel for each phase of the strides.
Term by_phases(int64_t groups, const Slides& slides, Term x, Term weights) {
  const int64_t axes = std::ssize(slides);
  const int64_t taps = element_count(kernel_of(weights));
  Slides plain(axes);
  for (int64_t i = 0; i < axes; ++i) {
    plain[i].kernel = ceil_div(slides[i].extent(), slides[i].stride);
    plain[i].before = plain[i].after = plain[i].kernel - 1;
  }
  const Ints strides = each(slides, &Slide::stride);
  const Ints kernel = each(plain, &Slide::kernel);
  const int64_t plain_taps = element_count(kernel);
  // For each phase and each new tap, the old tap, or else `taps`, where a zero is put.
  Ints sources(element_count(strides) * plain_taps);
  for (int64_t i = 0; i < std::ssize(sources); ++i) {
    int64_t phase = i / plain_taps;
    int64_t tap = i % plain_taps;
    for (int64_t axis = axes, step = 1; axis-- > 0 && sources[i] < taps; step *= slides[axis].kernel) {
      const Slide& slide = slides[axis];
      const int64_t offset = (kernel[axis] - 1 - tap % kernel[axis]) * slide.stride + phase % slide.stride;
      const bool exists = offset % slide.dilation == 0 && offset < slide.extent();
      sources[i] = exists ? sources[i] + offset / slide.dilation * step : taps;
      tap /= kernel[axis];
      phase /= slide.stride;
    }
  }
  const int64_t inputs = weights.size(0) / groups;
  const int64_t outputs = weights.size(1) * groups;
  const int64_t phased = outputs * element_count(strides);
  const Term arranged = weights.reshape({weights.count() / taps, taps})
                            .pad(1, 0, std::ranges::count(sources, taps) > 0 ? 1 : 0)
                            .gather(1, sources)
                            .reshape({groups, inputs, phased / groups, plain_taps})
                            .transpose({0, 2, 1, 3})
                            .reshape(joined({phased, inputs}, kernel));
  const Term y = x.apply(ops::Conv{window_of(plain), groups}, {arranged});

  // [N, positions..., M, phases...] to [N, position and phase..., M]
  Ints order{0};
  Ints whole = with_size(y.shape(), axes + 1, outputs);
  const Ints split = joined(whole, strides);
  for (int64_t i = 0; i < axes; ++i) {
    order.insert(order.end(), {i + 1, axes + 2 + i});
    whole[i + 1] *= strides[i];
  }
  return shuffled(y, split, joined(order, {axes + 1})).reshape(whole);
}

ops::Pool pool_of(const ops::Pool& like, const Slides& slides) {
  return {like.kind, each(slides, &Slide::kernel), window_of(slides), like.ceil_mode, like.count_padding};
}

/// An average then counts all its taps, so a table puts right those that should not have.
Term pool_after_pad(const ops::Pool& op, const Slides& slides, const Refused& node) {
  const Term x = node[0];
  const ops::Pool plain = pool_of({op.kind}, without_pads(slides));
  const Ints pads = image_pads(slides);
  if (op.kind == ops::Pool::Kind::max)
    return x.pad(pads, node.half_precision ? -kGreatestHalf : -INFINITY).apply(plain);

  // The table is made by pooling an image of ones.
  constexpr double kMostTaps = 1 << 30;
  double pixels = 1;
  double taps = 1;
  for (int64_t i = 0; i < 2; ++i) {
    pixels *= static_cast<double>(x.size(i + 1) + slides[i].before + slides[i].after);
    taps *= static_cast<double>(node.shape[i + 1] * slides[i].kernel);
  }
  if (pixels > kLargestTable || taps > kMostTaps) return node.none();
  const Tensor ones =
      cpu::evaluate(ops::Expand{}, {Tensor::from<float>({}, {1}), int_vector({1, x.size(1), x.size(2), 1})});
  const Tensor wanted = cpu::evaluate(op, {ones});
  const std::vector<double> found =
      to_doubles(cpu::evaluate(plain, {cpu::evaluate(ops::Pad{}, {ones, {}, int_vector(pads)})}));
  std::vector<double> factors = to_doubles(wanted);
  for (size_t i = 0; i < factors.size(); ++i) factors[i] = factors[i] == found[i] ? 1 : factors[i] / found[i];
  const Term y = x.pad(pads).apply(plain);
  if (std::ranges::all_of(factors, [](double factor) { return std::abs(factor - 1) < 1e-6; })) return y;
  return y * x.constant(tensor_from_doubles(DType::float32, wanted.shape(), factors));
}

/// A pool without pads along one axis, from the pixels that each tap sees.
Term pool_by_taps(ops::Pool::Kind kind, Term x, int64_t axis, const Slide& slide) {
  const int64_t count = (x.size(axis) - slide.extent()) / slide.stride + 1;
  const bool average = kind == ops::Pool::Kind::average;
  const Term shares = average && slide.kernel > 1 ? x * (1 / static_cast<double>(slide.kernel)) : x;
  Term y = shares.slice(axis, 0, count, slide.stride);
  for (int64_t tap = 1; tap < slide.kernel; ++tap) {
    const Term seen = shares.slice(axis, tap * slide.dilation, count, slide.stride);
    y = average ? y + seen : greater(y, seen);
  }
  return y;
}

}  // namespace

Term simplify(const ops::Conv& op, const Refused& node) {
  const Term x = node[0];
  const Term weights = node[1];
  const Term bias = node[2];
  const Slides slides = slides_of(op.window, kernel_of(weights), x);
  if (slides.size() == 1) {
    return x.reshape(inserted(x.shape(), 1, 1))
        .apply(ops::Conv{window_of({{}, slides[0]}), op.groups, op.exact},
               {weights.reshape(inserted(weights.shape(), 2, 1)), bias});
  }
  if (slides.size() > 2) return by_planes(op, slides, node);
  if (op.groups > 1 && weights.size(1) > 1) {
    return op.groups > kMostParts ? node.none() : by_groups(ops::Conv{op.window, 1, op.exact}, op.groups, node);
  }
  if (const int64_t outputs = weights.size(0); op.groups > 1 && outputs > op.groups) {
    if (outputs > kLargestTable) return node.none();
    Ints sources = iota(outputs);
    for (int64_t& source : sources) source /= outputs / op.groups;
    return x.gather(3, sources).apply(ops::Conv{op.window, outputs, op.exact}, {weights, bias});
  }
  if (bias && !is_fixed(bias)) return x.apply(op, {weights}) + bias;
  if (!has_pads(slides)) return by_taps(op, slides, node);
  return x.pad(image_pads(slides))
      .apply(ops::Conv{window_of(without_pads(slides)), op.groups, op.exact}, {weights, bias});
}

Term simplify(const ops::ConvTranspose& op, const Refused& node) {
  const Term x = node[0];
  const Term weights = node[1];
  const Term bias = node[2];
  // Here the pads are what is added to the full output, so they are negative where it is cut.
  Slides slides = slides_of(op.window, kernel_of(weights), x);
  for (int64_t i = 0; i < std::ssize(slides); ++i) {
    Slide& slide = slides[i];
    slide.before = -ops::transposed_margin(op, i, x.size(i + 1), slide.kernel);
    slide.after = node.shape[i + 1] - slide.before - (x.size(i + 1) - 1) * slide.stride - slide.extent();
  }
  if (slides.size() == 1) {
    ops::ConvTranspose flat = op;
    const Ints& pads = op.window.pads;
    flat.window.pads = pads.empty() ? pads : Ints{0, pads[0], 0, pads[1]};
    for (Ints* list : {&flat.window.strides, &flat.window.dilations, &flat.output_sizes, &flat.output_padding}) {
      if (!list->empty()) list->insert(list->begin(), list == &flat.output_padding ? 0 : 1);
    }
    return x.reshape(inserted(x.shape(), 1, 1)).apply(flat, {weights.reshape(inserted(weights.shape(), 2, 1)), bias});
  }
  if (op.groups > 1 && op.groups < x.size(-1) && op.groups <= kMostParts) {
    return by_groups(ops::ConvTranspose{op.window, 1, op.output_padding, op.output_sizes}, op.groups, node);
  }
  const ops::ConvTranspose full{window_of(without_pads(slides)), op.groups, {}, {}};
  if (has_pads(slides) || op.output_padding != Ints(op.output_padding.size())) {
    const Ints pads = image_pads(slides);
    if (std::ranges::max(pads) == 0) return x.apply(full, {weights, bias}).pad(pads);
    return biased(x.apply(full, {weights}).pad(pads), bias);
  }
  int64_t table = 1;
  for (const Slide& slide : slides)
    table = std::min(table * std::min(slide.extent() + slide.stride, kLargestTable), kLargestTable);
  if (table == kLargestTable) return node.none();
  const Term y = by_phases(op.groups, slides, x, weights);
  return biased(y.slice(Ints(node.rank()), node.shape, Ints(node.rank(), 1)), bias);
}

Term simplify(const ops::Pool& op, const Refused& node) {
  const Term x = node[0];
  Slides slides = slides_of(op.window, op.kernel, x);
  if (slides.size() == 1) return x.reshape(inserted(x.shape(), 1, 1)).apply(pool_of(op, {{}, slides[0]}));
  if (slides.size() > 2) {
    Ints planes = x.shape();
    planes.erase(planes.begin());
    planes.front() = node.shape[0] * node.shape[1];
    return x.reshape({x.size(0), x.size(1), element_count(planes, 1, slides.size()), x.size(-1)})
        .apply(pool_of(op, {slides[0], {}}))
        .reshape(planes)
        .apply(pool_of(op, {slides.begin() + 1, slides.end()}));
  }
  const bool is_padded = has_pads(slides);
  // `ceil_mode` may add a last window, or drop one that starts in the padding.
  for (int64_t i = 0; i < 2; ++i) {
    const int64_t reach = (node.shape[i + 1] - 1) * slides[i].stride + slides[i].extent();
    slides[i].after = std::max<int64_t>(reach - slides[i].before - x.size(i + 1), 0);
  }
  if (is_padded || has_pads(slides)) return pool_after_pad(op, slides, node);
  if (op.kernel == Ints{x.size(1), x.size(2)}) {
    return x.reduce(op.kind == ops::Pool::Kind::max ? ops::Reduce::Kind::max : ops::Reduce::Kind::mean, {1, 2});
  }
  if (op.kernel[0] + op.kernel[1] > kMostParts) return node.none();
  return pool_by_taps(op.kind, pool_by_taps(op.kind, x, 1, slides[0]), 2, slides[1]);
}

}  // namespace offramp::offload::terms
