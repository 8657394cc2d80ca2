#include "operators/table.h"
#include "ops/elementwise/formulas.h"

namespace pumice::onnx {
namespace {

/// A grid's coordinate, which runs from -1 to 1, in pixels. Unless the padding is zeros, it is inside the
/// image.
Value pixel_coordinate(const Node& node, Value normalized, Value size) {
  // How far the grid's ends are beyond the centres of the outermost pixels.
  const double margin = node.flag("align_corners") ? 0 : 0.5;
  const Value span = size - (1 - 2 * margin);
  Value from_edge = (normalized + 1) / 2 * span;
  // A tie is broken before it is reflected.
  if (node.text("mode") == "nearest")
    from_edge = Expression::apply(graph::Op::Round, {from_edge - margin}) + margin;
  const std::string padding = node.text("padding_mode");
  if (padding == "reflection") {
    const Value phase = abs(from_edge) - floor(abs(from_edge) / (2 * span)) * (2 * span);
    from_edge = where(span > 0, min(phase, 2 * span - phase), 0);
  }
  // Even with zeros, it must fit in an integer.
  return padding == "zeros" ? ops::clamp(from_edge - margin, -2, size + 1)
                            : ops::clamp(from_edge - margin, 0, size - 1);
}

/// A pixel that a sample takes a share of.
struct Corner {
  Value shift;
  Value is_inside;
  Value weight;
};

View grid_sample(const Call& call) {
  const View x = call.of_rank_at_least(3);
  const View grid = call[1];
  const int rank = x.rank() - 2;
  if (grid.rank() != x.rank() || grid.shape[0] != x.shape[0] || grid.shape.back() != rank ||
      x.shape.from(2).product() == 0) {
    fail("a grid of shape {} cannot sample an input of shape {}", to_string(grid.shape), to_string(x.shape));
  }
  View origin = x;
  for (int dim = 2; dim < x.rank(); ++dim) origin = origin.slice(dim, 0, 1);
  const bool is_nearest = call.node.text("mode") == "nearest";

  return call.map(x.shape.slice(0, 2) + grid.shape.slice(1, 1 + rank), [&](Expression& at) {
    std::vector<Corner> corners{{0, 1, 1}};
    for (int dim = 2; dim < x.rank(); ++dim) {
      // The grid has x first.
      const Value normalized = at.read(grid.select(1 + rank, x.rank() - 1 - dim).repeat(1, 1));
      const Value size = at.extent(x.shape[dim]);
      const Value place = pixel_coordinate(call.node, normalized, size.to(arithmetic_type(grid.dtype)));
      const Value first = floor(place);
      const Value stride = at.stride(x, dim);
      for (const Corner& corner : std::exchange(corners, {})) {
        for (int step = 0; step < (is_nearest ? 1 : 2); ++step) {
          const Value pixel = first.to(size.type()) + step;
          const Value share = is_nearest ? 1 : 1 - abs(first + step - place);
          corners.push_back({corner.shift + pixel * stride, corner.is_inside & within(pixel, size),
                             is_nearest ? share : corner.weight * share});
        }
      }
    }
    Value sum = 0;
    for (const Corner& corner : corners)
      sum = sum + corner.weight * at.read(origin, {corner.is_inside, corner.shift});
    return sum;
  });
}

void check_grid_sample(const Node& node) {
  only_floats(node);
  require_rank_at_most(5, node.inputs[0]);
  require_one_of(node, "mode", {"nearest", "linear", "bilinear"});
  require_one_of(node, "padding_mode", {"zeros", "border", "reflection"});
}

}  // namespace

Table grid_sample_operators() { return {{"GridSample", {grid_sample, check_grid_sample}}}; }

}  // namespace pumice::onnx
