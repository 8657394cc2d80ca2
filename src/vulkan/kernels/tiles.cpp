#include "vulkan/kernels/tiles.h"

#include <algorithm>
#include <bit>

#include "vulkan/kernels/common/matrices.h"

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
  {"group-128x256",  Workgroup,   ModestGpu, 128, 256, 32, 128, 256,  5.4},
  {"group-128x128",  Workgroup,   ModestGpu, 128, 128, 32, 128, 128,  5.0},
  {"matrix-128x128", Cooperative, ModestGpu, 128, 128, 32, 64, 64,    4.0},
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

bool fits_staged(const MatmulTile& tile, DType operands, const Traits& device) {
  const int64_t bytes = size_of(arithmetic_type(operands));
  // Eight-byte sums take two registers each.
  const bool spills = bytes * tile.part_m * tile.part_n > 256;
  return !spills && kStagedDepth * (tile.m + tile.n + 8) * bytes <= device.shared_memory_bytes;
}

bool fits_cooperative(const MatmulTile& tile, DType operands, const Traits& device) {
  const std::optional<MatrixShape> shape = matrix_shape(matrix_operands(operands), device);
  return shape && tile.part_m % shape->m == 0 && tile.part_n % shape->n == 0 &&
         matrix_block(tile.m, tile, operands).depth % shape->k == 0 && tile.threads(device) >= tile.k &&
         tile.parts() <= device.most_subgroups &&
         (tile.m + tile.n) * tile.k <= tile.threads(device) * device.sums_in_a_lane &&
         4 * shared_words(tile, operands, device) <= device.shared_memory_bytes;
}

bool fits(const MatmulTile& tile, DType operands, const Traits& device) {
  switch (tile.form) {
    case Direct: break;
    case Staged: return fits_staged(tile, operands, device);
    case Cooperative: return fits_cooperative(tile, operands, device);
    case Workgroup: return has_workgroup_matrices(operands, device);
  }
  return true;
}

}  // namespace

std::span<const MatmulTile> matmul_tiles() { return kMatmulTiles; }

bool suits(const MatmulTile& tile, const Traits& device) {
  if (device.tiling == Software || tile.tiling == Software) return tile.tiling == device.tiling;
  return tile.tiling <= device.tiling && (!tile.uses_matrix_units() || device.fast_matrix_units);
}

std::optional<MatmulTile> fitted(MatmulTile tile, DType operands, const Traits& device) {
  while (tile.form == Cooperative && tile.part_m * tile.part_n > device.sums_in_a_lane * device.subgroup_size)
    (tile.part_n >= tile.part_m ? tile.part_n : tile.part_m) /= 2;
  if (tile.threads(device) > device.max_group_threads || !fits(tile, operands, device)) return std::nullopt;
  return tile;
}

MatmulTile spared(MatmulTile tile, bool has_plain_loads, const Traits& device) {
  if (tile.form != Staged || tile.part_m * tile.part_n <= device.sums_in_a_lane) return tile;
  if (has_plain_loads || 2 * tile.threads(device) > device.max_group_threads) {
    tile.k = kStagedDepth / 2;
  } else {
    tile.part_m /= 2;
  }
  return tile;
}

int64_t shared_words(const MatmulTile& tile, DType operands, const Traits& device) {
  const MatrixShape shape = matrix_shape(matrix_operands(operands), device).value_or(MatrixShape{});
  return std::max((tile.m + tile.n) * matrix_pitch(matrix_block(tile.m, tile, operands)),
                  tile.parts() * shape.m * shape.n);
}

GroupShape group_shape(const Traits& device) {
  GroupShape shape = device.tiling == Software ? kSoftwareGroups : kGpuGroups;
  const auto most = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(device.max_group_threads)));
  shape.threads = std::min(shape.threads, most);
  return shape;
}

}  // namespace pumice::vulkan
