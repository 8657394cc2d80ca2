#include "vulkan/kernels/common/port_code.h"
#include "vulkan/kernels/families.h"

namespace pumice::vulkan {

Dispatches lower(const graph::Search& /*search*/, const graph::Search::Ports& ports, const Target& target) {
  const int64_t threads = group_shape(target.device).threads;
  const int64_t rows = ports.test.axis_size(0);

  KernelWriter out(graph::Search::kName);
  write_port(out, "test", ports.test);
  write_port(out, "found", ports.store, {{DType::I32}});
  out.define("THREADS", threads);
  out.uint_argument("rows", rows);
  out.uint_argument("columns", ports.test.axis_size(1));
  out.include("search/search.glsl");
  return {out.finish(ceil_div(rows, threads))};
}

}  // namespace pumice::vulkan
