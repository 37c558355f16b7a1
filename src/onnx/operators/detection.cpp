#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "composed/common.h"
#include "onnx/operators/operator.h"
#include "onnx/operators/sampling.h"
#include "tensel/cancel.h"

namespace tensel::onnx {

using namespace composed;

namespace {

struct Interval {
  float low;
  float high;
};

struct Box {
  Interval first;
  Interval second;

  float area() const { return (first.high - first.low) * (second.high - second.low); }
};

std::vector<Box> read_boxes(const Tensor& boxes, bool is_centered) {
  const auto interval = [&](float a, float b) {
    return is_centered ? Interval{a - b / 2, a + b / 2} : Interval{std::min(a, b), std::max(a, b)};
  };
  const std::vector<float> values = boxes.to_vector<float>();
  std::vector<Box> result;
  result.reserve(values.size() / 4);
  for (size_t i = 0; i < values.size(); i += 4)
    result.push_back({interval(values[i], values[i + 2]), interval(values[i + 1], values[i + 3])});
  return result;
}

float intersection_over_union(const Box& a, const Box& b) {
  const auto overlap = [](Interval p, Interval q) {
    return std::max(std::min(p.high, q.high) - std::max(p.low, q.low), 0.0f);
  };
  const float shared = overlap(a.first, b.first) * overlap(a.second, b.second);
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

void non_max_suppression(Context& context) {
  const Shape& shape = context.input(1).shape();
  require_rank("NonMaxSuppression", "the scores", context.input(1), 3);
  require_shape("NonMaxSuppression", "the boxes", context.input(0), {shape[0], shape[2], 4});
  const auto is_given = [&](size_t i) {
    return context.has_input(i) && context.input(i).numel() > 0;
  };
  const int64_t most = is_given(2) ? context.host_scalar(2).to<int64_t>() : 0;
  const float most_overlap = is_given(3) ? context.host_scalar(3).to<float>() : 0;
  require<ValueError>(most_overlap >= 0 && most_overlap <= 1,
                      "iou_threshold must be in [0, 1], got {}", most_overlap);
  const bool has_least_score = is_given(4);
  const float least_score = has_least_score ? context.host_scalar(4).to<float>() : 0;
  const std::vector<Box> all_boxes = read_boxes(context.input(0), context.flag("center_point_box"));
  const std::vector<float> all_scores = context.input(1).to_vector<float>();

  std::vector<int64_t> selected;
  std::vector<int64_t> candidates;
  std::vector<Box> kept;
  for (int64_t row = 0; row < shape[0] * shape[1] && shape[2] > 0; ++row) {
    const Box* boxes = all_boxes.data() + row / shape[1] * shape[2];
    const float* scores = all_scores.data() + row * shape[2];
    candidates.clear();
    for (int64_t i = 0; i < shape[2]; ++i) {
      if (has_least_score ? scores[i] > least_score : !std::isnan(scores[i]))
        candidates.push_back(i);
    }
    const auto comes_later = [&](int64_t a, int64_t b) {
      return scores[a] != scores[b] ? scores[a] < scores[b] : a > b;
    };
    std::ranges::make_heap(candidates, comes_later);
    for (kept.clear(); std::ssize(kept) < most && !candidates.empty(); candidates.pop_back()) {
      throw_if_cancelled();
      std::ranges::pop_heap(candidates, comes_later);
      const Box& box = boxes[candidates.back()];
      const auto suppresses = [&](const Box& other) {
        return intersection_over_union(box, other) > most_overlap;
      };
      if (std::ranges::any_of(kept, suppresses)) continue;
      kept.push_back(box);
      selected.insert(selected.end(), {row / shape[1], row % shape[1], candidates.back()});
    }
  }
  context.set_output(tensor(selected, {std::ssize(selected) / 3, 3}, context.input(0).device()));
}

/// The taps along one axis for `samples` places in each of the `bins` of each region, as
/// [regions, bins, samples]. A place more than a pixel outside the image has no weight.
Taps region_taps(const Tensor& start, const Tensor& length, int64_t bins, int64_t samples,
                 int64_t size) {
  const Tensor bin = along(length, 0, 3) / bins;
  const Tensor places = along(start, 0, 3) + arange(bins, options_of(start)).unsqueeze(1) * bin +
                        (arange(samples, options_of(start)) + 0.5) * bin / samples;
  Taps taps = linear_taps(clamp(places, 0, size - 1));
  for (Tap& tap : taps) tap.weight = where((places < -1) | (places > size), 0, tap.weight);
  return taps;
}

/// The regions that take each number of samples along the height and the width of a bin.
std::map<std::pair<int64_t, int64_t>, std::vector<int64_t>> regions_by_samples(
    const Tensor& lengths, const Shape& bins, int64_t ratio) {
  constexpr int64_t kMostSamples = 1024;
  const std::vector<float> values = lengths.to_vector<float>();
  const auto samples = [&](float length, int64_t count) {
    const float wanted =
        ratio > 0 ? static_cast<float>(ratio) : std::ceil(length / static_cast<float>(count));
    require<ValueError>(wanted <= kMostSamples, "a bin may take {} samples along an axis, got {}",
                        kMostSamples, wanted);
    return static_cast<int64_t>(std::max(wanted, 0.0f));
  };
  std::map<std::pair<int64_t, int64_t>, std::vector<int64_t>> groups;
  for (int64_t i = 0; i < lengths.size(0); ++i)
    groups[{samples(values[2 * i + 1], bins[0]), samples(values[2 * i], bins[1])}].push_back(i);
  return groups;
}

void roi_align(Context& context) {
  const Tensor x = widened(context.input(0));
  require_floating("RoiAlign", x);
  require_rank("RoiAlign", "X", x, 4);
  require_rank("RoiAlign", "batch_indices", context.input(2), 1);
  const int64_t count = context.input(2).size(0);
  require_shape("RoiAlign", "rois", context.input(1), {count, 4});
  const Shape bins{context.int_attribute("output_height", 1),
                   context.int_attribute("output_width", 1)};
  const int64_t ratio = context.int_attribute("sampling_ratio", 0);
  require<ValueError>(bins[0] > 0 && bins[1] > 0 && ratio >= 0,
                      "the output size must be positive and the ratio not negative, got {} and {}",
                      bins, ratio);
  const int64_t region_size = checked_numel("RoiAlign", {x.size(1), bins[0], bins[1]});
  for (const int64_t image : context.host_ints(2)) {
    require<IndexError>(image >= 0 && image < x.size(0), "a batch index must be in [0, {}), got {}",
                        x.size(0), image);
  }
  const bool is_max = context.choice("mode", {"avg", "max"}) == 1;
  const bool is_half_pixel =
      context.opset() >= 16 &&
      context.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
  const Tensor corners =
      context.input(1).to(x.dtype()) * context.float_attribute("spatial_scale", 1) -
      (is_half_pixel ? 0.5 : 0.0);
  const Tensor starts = corners.slice(1, 0, 2);
  Tensor lengths = corners.slice(1, 2) - starts;
  if (!is_half_pixel) lengths = maximum(lengths, 1);

  const Pixels pixels(x, Pixels::Outside::Edge);
  const auto pooled = [&](const Tensor& chosen, int64_t rows, int64_t columns) {
    throw_if_cancelled();
    if (rows * columns == 0)
      return zeros({chosen.size(0), bins[0], bins[1], x.size(1)}, options_of(x));
    const Tensor start = index_select(starts, 0, chosen);
    const Tensor length = index_select(lengths, 0, chosen);
    std::vector<Taps> axes{
        region_taps(start.select(1, 1), length.select(1, 1), bins[0], rows, x.size(2)),
        region_taps(start.select(1, 0), length.select(1, 0), bins[1], columns, x.size(3))};
    const Shape shapes[] = {{-1, bins[0], rows, 1, 1}, {-1, 1, 1, bins[1], columns}};
    for (size_t axis = 0; axis < 2; ++axis) {
      for (Tap& tap : axes[axis])
        tap = {tap.place.reshape(shapes[axis]), tap.weight.reshape(shapes[axis])};
    }
    const Tensor samples = pixels.sample(along(index_select(context.input(2), 0, chosen), 0, 5),
                                         axes, is_max ? Pixels::Join::Max : Pixels::Join::Sum);
    return is_max ? amax(samples, {2, 4}) : mean(samples, {2, 4});
  };
  Tensors parts{zeros({0, bins[0], bins[1], x.size(1)}, options_of(x))};
  std::vector<int64_t> order;
  for (const auto& [samples, regions] : regions_by_samples(lengths, bins, ratio)) {
    // Few regions at a time, so that their samples stay in cache.
    constexpr int64_t kSamplesAtOnce = 1 << 17;
    const int64_t step = kSamplesAtOnce / std::max<int64_t>(region_size, 1) /
                         std::max<int64_t>(samples.first * samples.second, 1);
    for (const Tensor& chosen : split(tensor(regions, x.device()), std::max<int64_t>(step, 1)))
      parts.push_back(pooled(chosen, samples.first, samples.second));
    order.append_range(regions);
  }
  const Tensor y = index_select(cat(parts), 0, argsort(tensor(order, x.device())));
  context.set_output(movedim(y, 3, 1).to(context.input(0).dtype()));
}

/// The largest values in each of `bins` parts of the pixels from `first` to `last` of `dim`. An
/// empty part gives 0.
Tensor pool_bins(const Tensor& x, int64_t dim, float first, float last, int64_t bins) {
  const float bin = std::max(last - first + 1, 1.0f) / static_cast<float>(bins);
  const auto inside = [&](float place) {
    return static_cast<int64_t>(std::clamp(first + place, 0.0f, static_cast<float>(x.size(dim))));
  };
  Tensors parts;
  for (int64_t i = 0; i < bins; ++i) {
    const Tensor part = x.slice(dim, inside(std::floor(static_cast<float>(i) * bin)),
                                inside(std::ceil(static_cast<float>(i + 1) * bin)));
    parts.push_back(part.size(dim) > 0 ? max(part, dim).values : sum(part, dim));
  }
  return stack(parts, dim);
}

void max_roi_pool(Context& context) {
  const Tensor& x = context.input(0);
  const Tensor& regions = context.input(1);
  require_floating("MaxRoiPool", x);
  const Shape bins = context.ints_attribute("pooled_shape");
  require<ShapeError>(x.dim() == 4 && regions.dim() == 2 && regions.size(1) == 5,
                      "the inputs must be [N, C, H, W] and [R, 5], got {} and {}", x.shape(),
                      regions.shape());
  constexpr int64_t kMostBins = 1 << 16;
  require<ValueError>(
      bins.size() == 2 && std::min(bins[0], bins[1]) > 0 && std::max(bins[0], bins[1]) <= kMostBins,
      "'pooled_shape' needs two values from 1 to {}, got {}", kMostBins, bins);
  const float scale = context.float_attribute("spatial_scale", 1);
  const std::vector<float> values = regions.to_vector<float>();
  Tensors parts{zeros({0, x.size(1), bins[0], bins[1]}, options_of(x))};
  for (size_t i = 0; i < values.size(); i += 5) {
    require<IndexError>(values[i] >= 0 && values[i] < static_cast<float>(x.size(0)),
                        "a batch index must be in [0, {}), got {}", x.size(0), values[i]);
    const auto corner = [&](size_t which) {
      const float place = std::round(values[i + which] * scale);
      require<ValueError>(std::abs(place) < 0x1p31f, "a corner must be within 2^31, got {}", place);
      return place;
    };
    throw_if_cancelled();
    const Tensor image = x.narrow(0, static_cast<int64_t>(values[i]), 1);
    const Tensor rows = pool_bins(image, 2, corner(2), corner(4), bins[0]);
    parts.push_back(pool_bins(rows, 3, corner(1), corner(3), bins[1]));
  }
  context.set_output(cat(parts));
}

}  // namespace

Operators detection_operators() {
  static constexpr Operator kTable[] = {
      {"NonMaxSuppression", 10, non_max_suppression, "ddddd", "center_point_box"},
      {"RoiAlign", 10, roi_align, "xdd",
       "mode output_height output_width sampling_ratio spatial_scale", 15},
      {"RoiAlign", 16, roi_align, "xdd",
       "coordinate_transformation_mode mode output_height output_width sampling_ratio "
       "spatial_scale"},
      {"MaxRoiPool", 1, max_roi_pool, "xd", "pooled_shape spatial_scale"},
  };
  return kTable;
}

}  // namespace tensel::onnx
