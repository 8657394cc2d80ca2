#include "vulkan/kernels/tiles.h"

#include <algorithm>
#include <bit>

namespace pumice::vulkan {
namespace {

using enum Tiling;
using enum MatmulTile::Form;

// The software driver runs a workgroup as eight SIMD lanes. Shared memory and barriers are slow there,
// and a load is cheap only when all lanes share its address, so its tiles are eight threads wide and
// very tall. Those would spill on any GPU. docs/performance.md says how each row was judged.
// clang-format off
constexpr MatmulTile kMatmulTiles[] = {
  // name            form         tiling     m    n    k   part m, n  speed
  {"matrix-128x128", Cooperative, ModestGpu, 128, 128, 32, 64, 32,    4.0},
  {"matrix-64x128",  Cooperative, ModestGpu, 64,  128, 32, 32, 32,    3.0},
  {"matrix-64x64",   Cooperative, ModestGpu, 64,  64,  32, 32, 32,    2.4},
  {"matrix-32x64",   Cooperative, ModestGpu, 32,  64,  32, 16, 32,    1.6},
  {"gpu-128x128",    Staged,      LargeGpu,  128, 128, 8,  8,  8,     1.0},
  {"gpu-64x128",     Staged,      LargeGpu,  64,  128, 16, 8,  4,     0.85},
  {"gpu-64x64",      Staged,      ModestGpu, 64,  64,  16, 8,  4,     0.75},
  {"gpu-32x128",     Staged,      ModestGpu, 32,  128, 16, 4,  4,     0.55},
  {"gpu-32x32",      Staged,      ModestGpu, 32,  32,  16, 4,  4,     0.45},
  {"cpu-64x16",      Direct,      Software,  64,  16,  8,  64, 2,     1.0},
  {"cpu-32x16",      Direct,      Software,  32,  16,  8,  32, 2,     0.87},
  {"cpu-32x8",       Direct,      Software,  32,  8,   8,  32, 1,     0.75},
};

//                                   threads  map steps  groups per unit
constexpr GroupShape kSoftwareGroups{8,       64,        4};
constexpr GroupShape kGpuGroups     {256,     2,         4};
// clang-format on

}  // namespace

std::span<const MatmulTile> matmul_tiles() { return kMatmulTiles; }

bool suits(const MatmulTile& tile, const Traits& device) {
  if (device.tiling == Software || tile.tiling == Software) return tile.tiling == device.tiling;
  return tile.tiling <= device.tiling && (tile.form != Cooperative || device.fast_matrix_units);
}

bool fits(const MatmulTile& tile, DType operands, const Traits& device) {
  if (tile.threads(device) > device.max_group_threads) return false;
  if (tile.form == Direct) return true;
  if (tile.form == Staged) {
    const int64_t bytes = size_of(arithmetic_type(operands));
    // Eight-byte sums take two registers each.
    const bool spills = bytes * tile.part_m * tile.part_n > 256;
    return !spills && kStagedDepth * (tile.m + tile.n + 8) * bytes <= device.shared_memory_bytes;
  }
  const std::optional<MatrixShape> shape = matrix_shape(operands, device);
  if (!shape) return false;
  // Shared memory is addressed in runs of eight operands.
  const auto divides = [](int64_t side, int64_t extent) { return side % 8 == 0 && extent % side == 0; };
  const int64_t shared_bytes = 2 * (tile.m + tile.n) * (tile.k + 8) + 4 * tile.parts() * shape->m * shape->n;
  return divides(shape->m, tile.part_m) && divides(shape->n, tile.part_n) && divides(shape->k, tile.k) &&
         tile.threads(device) % (tile.n / 8) == 0 && shared_bytes <= device.shared_memory_bytes;
}

std::optional<MatrixShape> matrix_shape(DType operands, const Traits& device) {
  if (operands == DType::F16) return device.float16_matrix;
  return operands == DType::BF16 ? device.bfloat16_matrix : std::nullopt;
}

GroupShape group_shape(const Traits& device) {
  GroupShape shape = device.tiling == Software ? kSoftwareGroups : kGpuGroups;
  const auto most = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(device.max_group_threads)));
  shape.threads = std::min(shape.threads, most);
  return shape;
}

}  // namespace pumice::vulkan
