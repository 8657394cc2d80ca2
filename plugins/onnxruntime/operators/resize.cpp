// Resize works along one axis at a time. Where each output samples, and with what weights, depends only on
// sizes, so the host makes a table of that.

#include <cmath>

#include "operators/table.h"
#include "ops/reductions/reduction.h"

namespace pumice::onnx {
namespace {

/// One resized dimension. Coordinates are float32, as in the CPU provider, so that ties round the same way.
struct Stretch {
  int dim;
  int64_t from;
  int64_t to;
  float scale;

  /// Where in the input the output's element `index` lies.
  float source_of(int64_t index, std::string_view mode) const {
    const auto x = static_cast<float>(index);
    const auto old_size = static_cast<float>(from);
    const auto new_size = static_cast<float>(to);
    if (mode == "asymmetric") return x / scale;
    if (mode == "align_corners") return to > 1 ? x * (old_size - 1) / (new_size - 1) : 0;
    if (mode == "pytorch_half_pixel" && to == 1) return 0;
    if (mode != "half_pixel_symmetric") return (x + 0.5F) / scale - 0.5F;
    // This mode alone rounds once.
    const float offset = old_size / 2 * (1 - new_size / (scale * old_size));
    return static_cast<float>(offset + (x + 0.5) / scale - 0.5);
  }
};

std::vector<Stretch> stretches_of(const Call& call) {
  const Dims& shape = call.shape(0);
  const auto axes = call.node.find<Integers>("axes");
  const Dims dims = axes ? dims_of(*axes, shape.size()) : Dims::range(0, shape.size());
  const bool by_size = call.has(3) && call.shape(3).product() > 0;
  const std::vector<Scalar> given = call.numbers(by_size ? 3 : 2);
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
  const std::string policy = call.node.find<std::string>("keep_aspect_ratio_policy").value_or("stretch");
  if (!by_size || policy == "stretch" || call[0].numel() == 0) return stretches;
  const auto [least, most] = std::ranges::minmax(stretches, {}, &Stretch::scale);
  for (Stretch& stretch : stretches) {
    stretch.scale = policy == "not_larger" ? least.scale : most.scale;
    stretch.to = std::llround(stretch.scale * static_cast<float>(stretch.from));
  }
  return stretches;
}

/// For each output, the same number of input positions, and their weights.
struct Taps {
  std::vector<int32_t> positions;
  std::vector<float> weights;
};

/// In float32, adding the half could itself round across an integer.
double nearest_position(double source, std::string_view rounding) {
  if (rounding == "floor") return std::floor(source);
  if (rounding == "ceil") return std::ceil(source);
  return rounding == "round_prefer_ceil" ? std::floor(source + 0.5) : std::ceil(source - 0.5);
}

/// Keys's cubic convolution kernel.
double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

Taps taps_of(const Node& node, const Stretch& stretch) {
  const std::string mode = node.text("mode");
  const std::string transformation = node.text("coordinate_transformation_mode");
  const std::string rounding = node.text("nearest_mode");
  const bool excludes_outside = node.flag("exclude_outside");
  const float coefficient = node.real("cubic_coeff_a");
  const double narrowing = node.flag("antialias") ? std::min(stretch.scale, 1.0F) : 1;
  const auto radius = static_cast<int64_t>(std::ceil((mode == "cubic" ? 2 : 1) / narrowing));
  Taps taps;
  const auto add_position = [&](int64_t position) {
    taps.positions.push_back(static_cast<int32_t>(std::clamp<int64_t>(position, 0, stretch.from - 1)));
  };
  for (int64_t index = 0; index < stretch.to; ++index) {
    const float source = stretch.source_of(index, transformation);
    if (mode == "nearest") {
      add_position(static_cast<int64_t>(nearest_position(source, rounding)));
      continue;
    }
    const auto below = static_cast<int64_t>(std::floor(source));
    for (int64_t position = below - radius + 1; position <= below + radius; ++position) {
      const double distance = std::abs(static_cast<double>(position) - source) * narrowing;
      const double weight =
          mode == "cubic" ? cubic_weight(distance, coefficient) : std::max(1 - distance, 0.0);
      add_position(position);
      taps.weights.push_back(
          excludes_outside && position != taps.positions.back() ? 0 : static_cast<float>(weight));
    }
    const std::span weights = std::span(taps.weights).last(2 * radius);
    const float total = std::reduce(weights.begin(), weights.end());
    for (float& weight : weights) weight /= total;
  }
  return taps;
}

View resize_along(const Call& call, const View& x, const Stretch& stretch) {
  const Taps taps = taps_of(call.node, stretch);
  const int64_t count = std::ssize(taps.positions) / stretch.to;
  // Everything below is (..., tap).
  const auto table = [&](DType dtype, std::span<const std::byte> contents) {
    const View rows = on_device(call.stream, host_tensor(dtype, {stretch.to, count}, contents));
    return with_ones(rows, 1, x.rank() - 1 - stretch.dim);
  };
  const View positions = table(DType::I32, std::as_bytes(std::span(taps.positions)));
  const auto sample = [&](Expression& at) {
    const Value position = at.read(positions);
    return at.read(x.slice(stretch.dim, 0, 1).repeat(x.rank(), 1),
                   {.shift = position * at.stride(x, stretch.dim)});
  };
  Dims shape = x.shape + Dims{1};
  shape[stretch.dim] = stretch.to;
  if (taps.weights.empty()) return call.map(shape, sample).select(x.rank(), 0);

  const View weights = table(DType::F32, std::as_bytes(std::span(taps.weights)));
  const View out = ops::empty(call.stream, arithmetic_type(x.dtype), shape);
  const auto load = [&](Expression& at) {
    const Value element = sample(at);
    at.yield(element * at.read(weights));
  };
  View result = out.select(x.rank(), 0);
  ops::reduce(call.stream, {call.node.type,
                            result.repeat(x.rank(), count),
                            {x.rank()},
                            {graph::Reducer::Sum},
                            load,
                            [&](Expression& at) { at.write(out, at.given(0, out.dtype)); }});
  return result;
}

View resize(const Call& call) {
  View x = call[0];
  std::vector<Stretch> stretches = stretches_of(call);
  Dims shape = x.shape;
  for (const Stretch& stretch : stretches) shape[stretch.dim] = stretch.to;
  if (checked_shape(shape).product() == 0) return call.result(shape);
  // Like the CPU provider, these ignore a scale that leaves the size as it was.
  const bool goes_by_size = shape == x.shape || call.node.flag("antialias");
  for (const Stretch& stretch : stretches) {
    if (goes_by_size ? stretch.to != stretch.from : stretch.scale != 1) x = resize_along(call, x, stretch);
  }
  return x.dtype == call[0].dtype ? x : call.map(shape, [&](Expression& at) { return at.read(x); });
}

bool has_whole_scales(const Node& node) {
  if (node.has_input(3)) return true;
  const std::optional<View> scales = node.has_input(2) ? node.inputs[2].value : std::nullopt;
  for (int64_t index = 0; scales && index < scales->numel(); ++index) {
    if (std::fmod(host_element(*scales, index).as<double>(), 1) != 0) return false;
  }
  return scales.has_value();
}

void check_resize(const Node& node) {
  require<Unsupported>(node.version >= 11, "it is from opset 10");
  require_one_of(node, "mode", {"nearest", "linear", "cubic"});
  require_one_of(node, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  require_one_of(node, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  require_one_of(node, "coordinate_transformation_mode",
                 {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"});
  if (node.text("mode") != "nearest") only_floats(node);
  // ONNX's tests and the CPU provider disagree on where the last corner then is.
  require<Unsupported>(
      node.text("coordinate_transformation_mode") != "align_corners" || has_whole_scales(node),
      "it aligns corners, and its scales may be fractions");
}

}  // namespace

Table resize_operators() { return {{"Resize", {resize, check_resize}}}; }

}  // namespace pumice::onnx
