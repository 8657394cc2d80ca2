#include "vulkan/kernels/common/port_code.h"
#include "vulkan/kernels/families.h"

namespace pumice::vulkan {

Dispatches lower(const graph::Scatter& /*scatter*/, const graph::Scatter::Ports& ports,
                 const Target& target) {
  // If all keys are equal, one thread does a dispatch's every update, at about a microsecond each.
  constexpr int64_t kMostPlaces = 1 << 14;
  const int64_t threads = group_shape(target.device).threads;
  const int64_t places = ports.store.axis_size(0);
  const int64_t columns = ports.store.axis_size(1);

  KernelWriter shared(graph::Scatter::kName);
  write_port(shared, "entry", ports.entry);
  write_port(shared, "update", ports.store);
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

}  // namespace pumice::vulkan
