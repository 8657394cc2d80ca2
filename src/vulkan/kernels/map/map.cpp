#include "vulkan/kernels/common/port_code.h"
#include "vulkan/kernels/families.h"

namespace pumice::vulkan {

Dispatches lower(const graph::Map& /*map*/, const graph::Map::Ports& ports, const Target& target) {
  const GroupShape shape = group_shape(target.device);
  const int64_t count = ports.store.shape.product();

  KernelWriter out(graph::Map::kName);
  const int width = write_port(out, "each", ports.store, {.vector_axis = 0, .handles_remainder = true});
  // A thread takes as many elements either way.
  const int64_t steps = shape.map_steps * Indexing::kVectorWidth / width;
  out.define("THREADS", shape.threads);
  out.define("STEPS", steps);
  // Whatever the count, so that flat tensors of all sizes share a kernel, and can share a dispatch.
  out.define("REMAINDER", Indexing(ports.store).is_flat(0));
  out.index_argument("count", count, define_index(out, "INDEX", ports.store, 0));
  out.include("map/map.glsl");
  return {out.finish(ceil_div(count, shape.threads * steps * width))};
}

}  // namespace pumice::vulkan
