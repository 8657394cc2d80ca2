#include "vulkan/kernels/common/port_code.h"
#include "vulkan/kernels/families.h"

namespace pumice::vulkan {
namespace {

/// Four elements of each of more would not fit in a GPU's registers.
constexpr size_t kMostVectorAccesses = 24;

/// How many of the `items`, each of `width` elements, one thread takes.
int64_t count_steps(int64_t items, int width, const Traits& device) {
  const GroupShape shape = group_shape(device);
  const int64_t most = shape.map_steps * Indexing::kVectorWidth / width;
  // A processor loses more by starting a group than a short Map could gain.
  if (device.tiling == Tiling::Software) return most;
  const int64_t filling_steps = ceil_div(items, device.compute_units * shape.groups_per_unit * shape.threads);
  return filling_steps <= 1 ? 1 : ceil_div(filling_steps, ceil_div(filling_steps, most));
}

}  // namespace

Dispatches lower(const graph::Map& /*map*/, const graph::Map::Ports& ports, const Target& target) {
  const GroupShape shape = group_shape(target.device);
  const int64_t count = ports.store.shape.product();

  KernelWriter out(graph::Map::kName);
  const auto vector_axis =
      ports.store.accesses.size() <= kMostVectorAccesses ? std::optional(0) : std::nullopt;
  const int width =
      write_port(out, "each", ports.store, {.vector_axis = vector_axis, .handles_remainder = true});
  const int64_t steps = count_steps(ceil_div(count, width), width, target.device);
  out.define("THREADS", shape.threads);
  out.uint_argument("steps", steps);
  // Whatever the count, so that flat tensors of all sizes share a kernel, and can share a dispatch.
  out.define("REMAINDER", Indexing(ports.store).is_flat(0));
  out.index_argument("count", count, define_index(out, "INDEX", ports.store, 0));
  out.include("map/map.glsl");
  return {out.finish(ceil_div(count, shape.threads * steps * width))};
}

}  // namespace pumice::vulkan
