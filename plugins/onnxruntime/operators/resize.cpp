#include <cmath>
#include <ranges>

#include "operators/table.h"
#include "ops/resampling/padding.h"
#include "ops/resampling/resample.h"

namespace pumice::onnx {
namespace {

/// Upsample and the first Resize have only scales and a mode.
bool is_early_resize(const Node& node) { return node.version < 11; }

std::string transformation_of(const Node& node) {
  return is_early_resize(node) ? "asymmetric" : node.text("coordinate_transformation_mode");
}

/// One resized dimension. Coordinates are float32, as in the CPU provider, so that ties round the same way.
struct Stretch {
  int dim;
  int64_t from;
  int64_t to;
  float scale;
  /// The part that is cropped, as shares of the whole.
  float start = 0;
  float end = 1;

  /// Where in the input the output's element `index` lies.
  float source_of(int64_t index, std::string_view mode) const {
    const auto x = static_cast<float>(index);
    const auto old_size = static_cast<float>(from);
    const auto new_size = static_cast<float>(to);
    if (mode == "asymmetric") return x / scale;
    if (mode == "align_corners") return to > 1 ? x * (old_size - 1) / (new_size - 1) : 0;
    if (mode == "tf_half_pixel_for_nn") return (x + 0.5F) / scale;
    if (mode == "tf_crop_and_resize" && to == 1) return 0.5F * (start + end) * (old_size - 1);
    if (mode == "tf_crop_and_resize")
      return start * (old_size - 1) + x * (end - start) * (old_size - 1) / (new_size - 1);
    if (mode == "pytorch_half_pixel" && to == 1) return 0;
    if (mode != "half_pixel_symmetric") return (x + 0.5F) / scale - 0.5F;
    // This mode alone rounds once.
    const float offset = old_size / 2 * (1 - new_size / (scale * old_size));
    return static_cast<float>(offset + (x + 0.5) / scale - 0.5);
  }
};

std::vector<Scalar> scales_of(const Call& call) {
  const auto attribute = call.node.find<std::vector<float>>("scales");
  return attribute ? std::vector<Scalar>(attribute->begin(), attribute->end())
                   : call.numbers(is_early_resize(call.node) ? 1 : 2);
}

void read_crop(const Call& call, std::vector<Stretch>& stretches) {
  const std::vector<Scalar> ends = call.numbers(1);
  require(ends.size() == 2 * stretches.size(), "its region has {} ends for {} axes", ends.size(),
          stretches.size());
  for (size_t index = 0; index < stretches.size(); ++index) {
    stretches[index].start = ends[index].as<float>();
    stretches[index].end = ends[stretches.size() + index].as<float>();
  }
}

std::vector<Stretch> stretches_of(const Call& call) {
  const Dims& shape = call.shape(0);
  const auto axes = call.node.find<Integers>("axes");
  const Dims dims = axes ? dims_of(*axes, shape.size()) : Dims::range(0, shape.size());
  const bool by_size = call.has(3) && call.shape(3).product() > 0;
  const std::vector<Scalar> given = by_size ? call.numbers(3) : scales_of(call);
  require(std::ssize(given) == dims.size(), "it has {} sizes or scales for {} axes", given.size(),
          dims.size());

  std::vector<Stretch> stretches;
  for (int index = 0; index < dims.size(); ++index) {
    const int64_t from = shape[dims[index]];
    const auto value = given[index].as<float>();
    const float to = by_size ? value : value * static_cast<float>(from);
    require(to >= 0 && to <= 0x1p24F && (from > 0 || to == 0), "an axis of size {} cannot be resized to {}",
            from, to);
    stretches.push_back({static_cast<int>(dims[index]), from, static_cast<int64_t>(to),
                         by_size ? to / static_cast<float>(from) : value});
  }
  if (transformation_of(call.node) == "tf_crop_and_resize") read_crop(call, stretches);
  const std::string policy = call.node.find<std::string>("keep_aspect_ratio_policy").value_or("stretch");
  if (!by_size || policy == "stretch" || call[0].numel() == 0) return stretches;
  const auto [least, most] = std::ranges::minmax(stretches, {}, &Stretch::scale);
  for (Stretch& stretch : stretches) {
    stretch.scale = policy == "not_larger" ? least.scale : most.scale;
    stretch.to = std::llround(stretch.scale * static_cast<float>(stretch.from));
  }
  return stretches;
}

/// In float32, adding the half could itself round across an integer.
double nearest_position(double source, std::string_view rounding) {
  if (rounding == "floor") return std::floor(source);
  if (rounding == "ceil") return std::ceil(source);
  // As in ONNX Runtime, a tie that rounding has moved so little is still one.
  constexpr double kHalf = 0.5 + 1e-6;
  return rounding == "round_prefer_ceil" ? std::floor(source + kHalf) : std::ceil(source - kHalf);
}

ops::Resampling resampling_of(const Node& node, const Stretch& stretch, std::span<const float> sources) {
  ops::Resampling axis{stretch.dim, {sources.begin(), sources.end()}};
  const std::string mode = node.text("mode");
  if (mode == "nearest") {
    const std::string rounding =
        node.find<std::string>("nearest_mode").value_or(stretch.scale < 1 ? "ceil" : "floor");
    for (double& place : axis.places) place = nearest_position(place, rounding);
    return axis;
  }
  axis.filter = mode == "cubic" ? ops::Filter::Cubic : ops::Filter::Linear;
  if (node.flag("antialias")) axis.width = 1 / std::min<double>(stretch.scale, 1);
  axis.excludes_outside = node.flag("exclude_outside");
  axis.sharpness = node.find<float>("cubic_coeff_a").value_or(ops::kUsualSharpness);
  return axis;
}

View resize(const Call& call) {
  View x = call[0];
  const std::vector<Stretch> stretches = stretches_of(call);
  Dims shape = x.shape;
  for (const Stretch& stretch : stretches) shape[stretch.dim] = stretch.to;
  if (checked_shape(shape).product() == 0) return call.result(shape);
  const std::string transformation = transformation_of(call.node);
  const bool crops = transformation == "tf_crop_and_resize";
  // Like the CPU provider, these ignore a scale that leaves the size as it was.
  const bool goes_by_size = shape == x.shape || call.node.flag("antialias");

  // What a crop takes from outside the input is padding around the rest.
  Dims inner = shape;
  Dims before = Dims::filled(x.rank(), 0);
  std::vector<ops::Resampling> axes;
  for (const Stretch& stretch : stretches | std::views::reverse) {
    if ((goes_by_size ? stretch.to == stretch.from : stretch.scale == 1) && stretch.start == 0 &&
        stretch.end == 1)
      continue;
    std::vector<float> sources;
    for (int64_t index = 0; index < stretch.to; ++index) {
      const float source = stretch.source_of(index, transformation);
      if (!crops || (source >= 0 && source <= static_cast<float>(stretch.from - 1)))
        sources.push_back(source);
      if (sources.empty()) ++before[stretch.dim];
    }
    inner[stretch.dim] = std::ssize(sources);
    axes.push_back(resampling_of(call.node, stretch, sources));
  }
  if (axes.empty()) return x;
  View resized = call.result(inner);
  ops::resample(call.stream, call.node.type, resized, x, std::move(axes));
  if (inner == shape) return resized;
  View out = call.result(shape);
  ops::pad(call.stream, call.node.type, out, resized, before, ops::Border::Constant,
           [&](Expression& at) { return at.argument(call.node.real("extrapolation_value"), x.dtype); });
  return out;
}

void check_resize(const Node& node) {
  require<Unsupported>(node.version >= 7, "it is from opset 1");
  require_one_of(node, "mode", {"nearest", "linear", "cubic"});
  require_one_of(node, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  require_one_of(node, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  require_one_of(node, "coordinate_transformation_mode",
                 {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                  "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  if (node.text("mode") != "nearest") only_floats(node);
}

}  // namespace

Table resize_operators() {
  return {{"Resize", {resize, check_resize}}, {"Upsample", {resize, check_resize}}};
}

}  // namespace pumice::onnx
