#include "kernels/common/port_code.h"
#include "kernels/families.h"

namespace pumice::kernels {

Dispatches lower(const graph::Scatter& /*scatter*/, Ports ports, const Target& target) {
  const int64_t threads = group_shape(target.device).threads;

  KernelWriter out("scatter");
  write_port(out, "entry", ports[0]);
  write_port(out, "update", ports[1]);
  out.define("THREADS", threads);
  out.uint_argument("places", ports[1].axis_size(0));
  out.uint_argument("columns", ports[1].axis_size(1));
  out.include("scatter/scatter.glsl");
  return {out.finish(ceil_div(ports[1].shape.product(), threads))};
}

}  // namespace pumice::kernels
