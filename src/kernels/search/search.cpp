#include "kernels/common/port_code.h"
#include "kernels/families.h"

namespace pumice::kernels {

Dispatches lower(const graph::Search& /*search*/, Ports ports, const Target& target) {
  const int64_t threads = group_shape(target.device).threads;
  const int64_t rows = ports[0].axis_size(0);

  KernelWriter out("search");
  write_port(out, "test", ports[0]);
  write_port(out, "found", ports[1], {{DType::I32}});
  out.define("THREADS", threads);
  out.uint_argument("rows", rows);
  out.uint_argument("columns", ports[0].axis_size(1));
  out.include("search/search.glsl");
  return {out.finish(ceil_div(rows, threads))};
}

}  // namespace pumice::kernels
