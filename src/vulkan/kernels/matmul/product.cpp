#include "vulkan/kernels/matmul/product.h"

#include "graph/families.h"
#include "vulkan/kernels/common/glsl_types.h"
#include "vulkan/kernels/common/matrices.h"
#include "vulkan/kernels/common/port_code.h"
#include "vulkan/kernels/matmul/loader.h"

namespace pumice::vulkan {
namespace {

using graph::Port;

void write_vector_result(KernelWriter& out, const Port& result, DType sums) {
  const int along = Indexing(result).faster_axis(kRow, kColumn);
  write_port(out, "c", result, {{sums}, along});
  out.define("c_ALONG_M", along == kRow ? "true" : "false");
}

/// A product's ports, and what was chosen for it.
struct Product {
  const Port& a;
  const Port& b;
  const Port& c;
  DType type;
  const MatmulTile& tile;
  const Traits& device;

  DType sums() const { return arithmetic_type(type); }
};

void define_plain_multiply_add(KernelWriter& out, DType sums) {
  out.define("MULTIPLY_ADD(a, b, c)", is_float(sums) ? "fma(a, b, c)" : "(a * b + c)");
}

/// This form is slow to compile, and spends little of its time on cursors. So all its products have the same
/// ones, but for a depth that is flat.
void write_direct_form(KernelWriter& out, const Product& product) {
  const auto& [a, b, c, type, tile, device] = product;
  const bool along_depth = runs_along_depth(a);
  const int64_t depth_runs = Indexing(a).is_flat(kDepth) && Indexing(b).is_flat(kDepth) ? 1 : 3;
  define_plain_multiply_add(out, product.sums());
  const int width =
      write_port(out, "a", a, {.vector_axis = along_depth ? kDepth : kRow, .least_runs = {1, 1, depth_runs}});
  out.define("a_ALONG_K", along_depth || width == 1);
  write_port(out, "b", b, {.least_runs = {1, 3, depth_runs}});
  write_port(out, "c", c, {.given = {product.sums()}, .least_runs = {1, 1, 3}});
  out.include("matmul/direct.glsl");
}

void write_staged_form(KernelWriter& out, const Product& product) {
  const auto& [a, b, c, type, tile, device] = product;
  const bool in_pairs = type == DType::F16 && device.float16_pairs;
  if (in_pairs) {
    out.define("IMITATES_PAIRS", device.imitates_instructions);
    out.include("matmul/pairs.glsl");
    out.define("MULTIPLY_ADD", "add_pairs");
    if (!device.imitates_instructions) out.use(Instructions::Float16Pairs);
  } else {
    define_plain_multiply_add(out, product.sums());
  }
  const int64_t depth = tile.k * (in_pairs ? 2 : 1);
  const DType held = in_pairs ? type : product.sums();
  out.define("STAGED_K", kStagedDepth);
  write_staged_loader(out, "a", a, {tile.m, depth, held});
  write_staged_loader(out, "b", b, {tile.n, depth, held});
  write_vector_result(out, c, product.sums());
  out.include("matmul/staged.glsl");
}

void write_cooperative_form(KernelWriter& out, const Product& product) {
  const auto& [a, b, c, type, tile, device] = product;
  write_matrices(out, matrix_operands(type), shared_words(tile, type, device), device);
  write_matrix_loader(out, "a", a, matrix_block(tile.m, tile, type), tile.threads(device));
  write_matrix_loader(out, "b", b, matrix_block(tile.n, tile, type), tile.threads(device));
  write_vector_result(out, c, product.sums());
  out.include("matmul/cooperative.glsl");
}

void write_workgroup_form(KernelWriter& out, const Product& product) {
  const auto& [a, b, c, type, tile, device] = product;
  write_workgroup_matrices(out, type, matrix_block_words(matrix_block(std::max(tile.m, tile.n), tile, type)),
                           device);
  write_workgroup_loader(out, "a", a, matrix_block(tile.m, tile, type), true, device);
  write_workgroup_loader(out, "b", b, matrix_block(tile.n, tile, type), false, device);
  write_port(out, "c", c, {{product.sums()}});
  out.include("matmul/workgroup.glsl");
}

}  // namespace

MatmulProblem describe_product(const Port& a, const Port& b, const Port& c) {
  const auto layout = [](const Port& operand) {
    const bool padded = std::ranges::any_of(operand.accesses, &graph::Access::roams);
    return fmt::format("{}{}", padded ? "padded-" : "", runs_along_depth(operand) ? "rows" : "columns");
  };
  const DType type = operand_type(a) == operand_type(b) ? operand_type(a) : arithmetic_type(operand_type(a));
  return {c.axis_size(kBatch),        c.axis_size(kRow), c.axis_size(kColumn), a.axis_size(kDepth), type,
          layout(a) + " " + layout(b)};
}

Dispatch write_product(const Port& a, const Port& b, const Port& c, const MatmulProblem& problem,
                       const MatmulChoice& choice, const Traits& device) {
  const MatmulTile tile = spared(choice.tile, loads_plain_vectors(a) && loads_plain_vectors(b), device);
  const Product product{a, b, c, problem.type, tile, device};
  const int64_t tiles_m = ceil_div(problem.m, tile.m);
  const int64_t tiles_n = ceil_div(problem.n, tile.n);

  KernelWriter out(graph::Matmul::kName);
  out.define("THREADS", tile.threads(device));
  out.define("TILE_M", tile.m);
  out.define("TILE_N", tile.n);
  out.define("TILE_K", tile.k);
  out.define("PART_M", tile.part_m);
  out.define("PART_N", tile.part_n);
  out.define("T", glsl_type(product.sums()).scalar);
  out.uint_argument("batches", problem.batches);
  out.uint_argument("m", problem.m);
  out.uint_argument("n", problem.n);
  out.uint_argument("k", problem.k);
  out.uint_argument("tiles_m", tiles_m);
  out.uint_argument("tiles_n", tiles_n);
  out.uint_argument("slice_length", choice.slice_length);
  out.include("matmul/tile.glsl");

  switch (tile.form) {
    case MatmulTile::Form::Direct: write_direct_form(out, product); break;
    case MatmulTile::Form::Staged: write_staged_form(out, product); break;
    case MatmulTile::Form::Cooperative: write_cooperative_form(out, product); break;
    case MatmulTile::Form::Workgroup: write_workgroup_form(out, product); break;
  }
  return out.finish(tiles_m * tiles_n * problem.batches * choice.slices);
}

}  // namespace pumice::vulkan
