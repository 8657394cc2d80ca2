#include <bit>

#include "kernels/common/port_code.h"
#include "kernels/families.h"

namespace pumice::kernels {

Dispatches lower(const graph::Scatter& /*scatter*/, Ports ports, const Target& target) {
  // Every owner reads every key, so there are only as many as keep the device busy.
  constexpr int64_t kMostOwners = 256;
  const GroupShape shape = group_shape(target.device);
  const int64_t columns = ports[1].axis_size(1);
  const int64_t busy_threads = target.device.compute_units * shape.groups_per_unit * shape.threads;
  const auto owners = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::min(ceil_div(busy_threads, columns), kMostOwners))));

  KernelWriter out("scatter");
  write_port(out, "key", ports[0]);
  write_port(out, "update", ports[1]);
  out.define("THREADS", shape.threads);
  out.uint_argument("sources", ports[1].axis_size(0));
  out.uint_argument("columns", columns);
  out.uint_argument("owners", owners);
  out.include("scatter/scatter.glsl");
  return {out.finish(ceil_div(owners * columns, shape.threads))};
}

}  // namespace pumice::kernels
