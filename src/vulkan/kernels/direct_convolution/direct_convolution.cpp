#include "vulkan/kernels/common/port_code.h"
#include "vulkan/kernels/families.h"

namespace pumice::vulkan {

Dispatches lower(const graph::DirectConvolution& convolution, const graph::DirectConvolution::Ports& ports,
                 const Target& target) {
  // The axes of the image and the result. The filter has one more before `y`.
  enum Axis : uint8_t { kPlane, kChannel, kY, kX };
  constexpr int64_t kRun = Indexing::kVectorWidth;
  const auto& [image, filter, result] = ports;
  const int64_t threads = group_shape(target.device).threads;

  KernelWriter out(graph::DirectConvolution::kName);
  write_port(out, "image", image);
  write_port(out, "filter", filter);
  write_port(out, "result", result, {yield_types(image), kX});
  out.define("THREADS", threads);
  out.define("RUN", kRun);
  out.define("FILTERS", result.axis_size(kChannel));
  out.define("PLANES_FIRST", Indexing(image).faster_axis(kPlane, kX) == kPlane ? "true" : "false");
  out.define("FILTER_WIDTH", filter.axis_size(kX + 1));
  out.define("STRIDE_Y", convolution.stride[0]);
  out.define("STRIDE_X", convolution.stride[1]);
  out.define("DILATION_Y", convolution.dilation[0]);
  out.define("DILATION_X", convolution.dilation[1]);
  out.uint_argument("planes", result.axis_size(kPlane));
  out.uint_argument("channels", image.axis_size(kChannel));
  out.uint_argument("height", result.axis_size(kY));
  out.uint_argument("width", result.axis_size(kX));
  out.uint_argument("filter_height", filter.axis_size(kY + 1));
  out.uint_argument("image_width", image.axis_size(kX));
  out.include("direct_convolution/direct_convolution.glsl");
  const int64_t runs = result.axis_size(kPlane) * result.axis_size(kY) * ceil_div(result.axis_size(kX), kRun);
  return {out.finish(ceil_div(runs, threads))};
}

}  // namespace pumice::vulkan
