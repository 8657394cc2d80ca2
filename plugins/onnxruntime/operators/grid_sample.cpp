#include "ops/resampling/grid_sample.h"

#include "operators/table.h"

namespace pumice::onnx {
namespace {

View grid_sample(const Call& call) {
  const std::string mode = call.node.text("mode");
  const std::string padding = call.node.text("padding_mode");
  using enum ops::Filter;
  using enum ops::Border;
  const ops::GridSampling sampling{.filter = mode == "nearest"          ? Nearest
                                             : mode.ends_with("linear") ? Linear
                                                                        : Cubic,
                                   .border = padding == "zeros"    ? Constant
                                             : padding == "border" ? Edge
                                                                   : Reflect,
                                   .aligns_corners = call.node.flag("align_corners"),
                                   .rounds_first = true};
  View out = call.result(ops::sampled_shape(call.shape(0), call.shape(1)));
  ops::grid_sample(call.stream, sampling, out, call[0], call[1]);
  return out;
}

void check_grid_sample(const Node& node) {
  only_floats(node);
  require_rank_at_most(5, node.inputs[0]);
  require_one_of(node, "mode", {"nearest", "linear", "bilinear", "cubic", "bicubic"});
  require_one_of(node, "padding_mode", {"zeros", "border", "reflection"});
}

View affine_grid(const Call& call) {
  const Dims images(call.integers(1));
  require(images.size() > 2, "shape {} is not that of images", to_string(images));
  View grid = call.result(Dims{images[0]} + images.from(2) + Dims{images.size() - 2});
  ops::affine_grid(call.stream, grid, call[0], call.node.flag("align_corners"));
  return grid;
}

}  // namespace

Table grid_sample_operators() {
  return {{"AffineGrid", {affine_grid}}, {"GridSample", {grid_sample, check_grid_sample}}};
}

}  // namespace pumice::onnx
