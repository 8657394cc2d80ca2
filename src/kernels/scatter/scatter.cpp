#include "kernels/common/port_code.h"
#include "kernels/families.h"

namespace pumice::kernels {

Dispatches lower(const graph::Scatter& /*scatter*/, Ports ports, const Target& target) {
  // If all keys are equal, one thread does a dispatch's every update, at about a microsecond each.
  constexpr int64_t kMostPlaces = 1 << 14;
  const int64_t threads = group_shape(target.device).threads;
  const int64_t places = ports[1].axis_size(0);
  const int64_t columns = ports[1].axis_size(1);

  KernelWriter shared("scatter");
  write_port(shared, "entry", ports[0]);
  write_port(shared, "update", ports[1]);
  shared.define("THREADS", threads);
  shared.uint_argument("columns", columns);
  shared.include("scatter/scatter.glsl");

  Dispatches dispatches;
  for (int64_t begin = 0; begin < places; begin += kMostPlaces) {
    const int64_t count = std::min(kMostPlaces, places - begin);
    KernelWriter out = shared;
    out.uint_argument("begin", begin);
    out.uint_argument("end", begin + count);
    const int64_t serial_work = most_work_in_a_submit(target.device) / (4 * kMostPlaces) * count;
    dispatches.push_back(out.finish(ceil_div(count * columns, threads)));
    dispatches.back().work = std::max(count * columns * graph::kWorkPerElement, serial_work);
  }
  return dispatches;
}

}  // namespace pumice::kernels
