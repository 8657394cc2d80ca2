#include "kernels/common/port_code.h"
#include "kernels/families.h"

namespace pumice::kernels {

Dispatches lower(const graph::Depthwise& depthwise, Ports ports, const Target& target) {
  enum Axis : uint8_t { kPlane, kY, kX };
  constexpr int64_t kRun = Indexing::kVectorWidth;
  const graph::Port& image = ports[0];
  const graph::Port& filter = ports[1];
  const graph::Port& result = ports[2];
  const int64_t threads = group_shape(target.device).threads;

  KernelWriter out("depthwise");
  write_port(out, "image", image);
  write_port(out, "filter", filter);
  write_port(out, "result", result, {yield_types(image), kX});
  out.define("THREADS", threads);
  out.define("RUN", kRun);
  out.define("PLANES_FIRST", Indexing(image).faster_axis(kPlane, kX) == kPlane ? "true" : "false");
  out.define("FILTER_WIDTH", filter.axis_size(kX));
  out.define("STRIDE_Y", depthwise.stride[0]);
  out.define("STRIDE_X", depthwise.stride[1]);
  out.define("DILATION_Y", depthwise.dilation[0]);
  out.define("DILATION_X", depthwise.dilation[1]);
  out.uint_argument("planes", result.axis_size(kPlane));
  out.uint_argument("height", result.axis_size(kY));
  out.uint_argument("width", result.axis_size(kX));
  out.uint_argument("filter_height", filter.axis_size(kY));
  out.uint_argument("image_width", image.axis_size(kX));
  out.include("depthwise/depthwise.glsl");
  const int64_t runs = result.axis_size(kPlane) * result.axis_size(kY) * ceil_div(result.axis_size(kX), kRun);
  return {out.finish(ceil_div(runs, threads))};
}

}  // namespace pumice::kernels
