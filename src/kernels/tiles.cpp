#include "kernels/tiles.h"

#include <algorithm>
#include <bit>

namespace pumice::kernels {
namespace {

using enum device::Tiling;

// The software driver runs a workgroup as eight SIMD lanes. Shared memory and barriers are slow there,
// and a load is cheap only when all lanes share its address, so its tiles are eight threads wide and
// very tall. Those would spill on any GPU. docs/performance.md says how each row was judged.
// clang-format off
constexpr MatmulTile kMatmulTiles[] = {
  // name          tiling      m    n    k   thread m, n   speed
  {"gpu-128x128",  LargeGpu,   128, 128, 8,  8,  8,        1.0},
  {"gpu-64x128",   LargeGpu,   64,  128, 16, 8,  4,        0.85},
  {"gpu-64x64",    ModestGpu,  64,  64,  16, 8,  4,        0.75},
  {"gpu-32x128",   ModestGpu,  32,  128, 16, 4,  4,        0.55},
  {"gpu-32x32",    ModestGpu,  32,  32,  16, 4,  4,        0.45},
  {"cpu-64x16",    Software,   64,  16,  8,  64, 2,        1.0},
  {"cpu-32x16",    Software,   32,  16,  8,  32, 2,        0.87},
  {"cpu-32x8",     Software,   32,  8,   8,  32, 1,        0.75},
};

//                                   threads  map steps  groups per unit
constexpr GroupShape kSoftwareGroups{8,       64,        4};
constexpr GroupShape kGpuGroups     {256,     2,         4};
// clang-format on

}  // namespace

std::span<const MatmulTile> matmul_tiles() { return kMatmulTiles; }

bool suits(const MatmulTile& tile, const device::Capabilities& device) {
  return device.tiling == Software ? tile.tiling == Software
                                   : tile.tiling != Software && tile.tiling <= device.tiling;
}

GroupShape group_shape(const device::Capabilities& device) {
  GroupShape shape = device.tiling == Software ? kSoftwareGroups : kGpuGroups;
  const auto most = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(device.max_group_threads)));
  shape.threads = std::min(shape.threads, most);
  return shape;
}

}  // namespace pumice::kernels
