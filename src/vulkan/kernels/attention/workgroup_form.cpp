#include "graph/families.h"
#include "vulkan/kernels/attention/pass.h"
#include "vulkan/kernels/common/matrices.h"
#include "vulkan/kernels/matmul/loader.h"

namespace pumice::vulkan::attention {
namespace {

constexpr int64_t kWidestHead = 128;

GroupTile workgroup_tile(int64_t whole_width, const Traits& device) {
  // Mesa 26.2 reduces the rows of a taller matrix wrongly.
  if (device.imitates_workgroups) return {device.subgroup_size, 8, 8};
  // With 128 rows each subgroup has whole ones, but wider heads would leave too few registers.
  return {kWorkgroupThreads, whole_width <= 64 ? 128 : 64, 64};
}

}  // namespace

bool fits_workgroup_form(const Pass& pass, DType operands, const Traits& device) {
  if (device.imitates_workgroups) return operands == DType::F16 && pass.widest() <= kImitatedHead;
  return has_workgroup_matrices(operands, device) && pass.widest() <= kWidestHead;
}

Dispatch write_workgroup_form(const Pass& pass, DType operands, const Traits& device) {
  const int64_t width = pass.whole_width(device.imitates_workgroups ? kImitatedHead : kWorkgroupGranule);
  const GroupTile tile = workgroup_tile(width, device);
  const OperandBlock held{tile.rows, width, operands};
  const OperandBlock walked{tile.columns, width, operands};
  const OperandBlock summed{width, tile.columns, operands};

  KernelWriter out(graph::Attention::kName);
  write_workgroup_matrices(out, operands, std::max(matrix_block_words(held), matrix_block_words(summed)),
                           device);
  const int64_t groups = write_pass(out, pass, tile, device);
  out.define("FEATURES", width);
  for_each_operand(pass, [&](Role role, const std::string& name, const graph::Port& operand) {
    const OperandBlock& block = role == Role::Held ? held : role == Role::Walked ? walked : summed;
    write_workgroup_loader(out, name, operand, block, role == Role::Held, device);
  });
  out.include("attention/workgroup.glsl");
  return out.finish(groups);
}

}  // namespace pumice::vulkan::attention
