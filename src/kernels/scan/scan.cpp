#include "kernels/common/port_code.h"
#include "kernels/families.h"
#include "kernels/reduce/reducers.h"

namespace pumice::kernels {

Dispatches lower(const graph::Scan& scan, Ports ports, const Target& target) {
  const int64_t threads = group_shape(target.device).threads;
  const int64_t rows = ports[0].axis_size(0);

  KernelWriter out("scan");
  write_port(out, "x", ports[0]);
  write_port(out, "y", ports[1], {write_reducers(out, {&scan.reducer, 1}, yield_types(ports[0]))});
  out.define("THREADS", threads);
  out.uint_argument("rows", rows);
  out.uint_argument("columns", ports[0].axis_size(1));
  out.include("scan/scan.glsl");
  return {out.finish(ceil_div(rows, threads))};
}

}  // namespace pumice::kernels
