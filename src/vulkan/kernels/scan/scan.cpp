#include "vulkan/kernels/common/port_code.h"
#include "vulkan/kernels/families.h"
#include "vulkan/kernels/reduce/reducers.h"

namespace pumice::vulkan {

Dispatches lower(const graph::Scan& scan, const graph::Scan::Ports& ports, const Target& target) {
  const int64_t threads = group_shape(target.device).threads;
  const int64_t rows = ports.load.axis_size(0);

  KernelWriter out(graph::Scan::kName);
  write_port(out, "x", ports.load);
  write_port(out, "y", ports.store, {write_reducers(out, {&scan.reducer, 1}, yield_types(ports.load))});
  out.define("THREADS", threads);
  out.uint_argument("rows", rows);
  out.uint_argument("columns", ports.load.axis_size(1));
  out.include("scan/scan.glsl");
  return {out.finish(ceil_div(rows, threads))};
}

}  // namespace pumice::vulkan
