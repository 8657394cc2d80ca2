#include "vulkan/kernels/matmul/product.h"

#include "graph/families.h"
#include "vulkan/kernels/common/glsl_types.h"
#include "vulkan/kernels/common/port_code.h"

namespace pumice::vulkan {
namespace {

using graph::Port;

bool runs_along_depth(const Port& operand) { return Indexing(operand).faster_axis(kRow, kDepth) == kDepth; }

/// The dtype that `operand` reads, if it yields that as it is, and otherwise the type that it computes in.
DType operand_type(const Port& operand) {
  const graph::Instruction& yielded = operand.code[operand.yields.front()];
  return yielded.op == graph::Op::Read ? yielded.type : arithmetic_type(yielded.type);
}

/// Matrix units take 16-bit floats as they are stored, so their loaders move bits and decode nothing.
Port as_bits(Port operand) {
  operand.code[operand.yields.front()].type = DType::I16;
  return operand;
}

void write_operand(KernelWriter& out, const std::string& name, const Port& operand) {
  const bool along_depth = runs_along_depth(operand);
  write_port(out, name, operand, {.vector_axis = along_depth ? kDepth : kRow});
  out.define(name + "_ALONG_K", along_depth);
}

void write_staged_operand(KernelWriter& out, const std::string& name, const Port& operand, int64_t rows,
                          int64_t step) {
  write_operand(out, name, operand);
  out.define(name + "_TILE", rows);
  out.define(name + "_WHOLE_STEPS", operand.axis_size(kDepth) % step == 0);
  out.uint_argument(name + "_depth", operand.axis_size(kDepth));
}

void write_vector_result(KernelWriter& out, const Port& result, DType sums) {
  const int along = Indexing(result).faster_axis(kRow, kColumn);
  write_port(out, "c", result, {{sums}, along});
  out.define("c_ALONG_M", along == kRow ? "true" : "false");
}

void write_matrix_types(KernelWriter& out, DType operands, const Traits& device) {
  const MatrixShape shape = matrix_shape(operands, device).value_or(MatrixShape{});
  out.define("BFLOAT16", operands == DType::BF16);
  out.define("SUBGROUP_SIZE", device.subgroup_size);
  out.define("MATRIX_M", shape.m);
  out.define("MATRIX_N", shape.n);
  out.define("MATRIX_K", shape.k);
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

void write_loader(KernelWriter& out, const std::string& name, const Port& operand, int64_t rows,
                  int64_t step) {
  write_staged_operand(out, name, operand, rows, step);
  out.include("matmul/loader.glsl", name);
}

Dispatch write_product(const Port& a, const Port& b, const Port& c, const MatmulProblem& problem,
                       const MatmulChoice& choice, const Traits& device) {
  const MatmulTile& tile = *choice.tile;
  const DType sums = arithmetic_type(problem.type);
  const int64_t tiles_m = ceil_div(problem.m, tile.m);
  const int64_t tiles_n = ceil_div(problem.n, tile.n);

  KernelWriter out(graph::Matmul::kName);
  out.define("THREADS", tile.threads(device));
  out.define("TILE_M", tile.m);
  out.define("TILE_N", tile.n);
  out.define("TILE_K", tile.k);
  out.define("PART_M", tile.part_m);
  out.define("PART_N", tile.part_n);
  out.define("T", glsl_type(sums).scalar);
  out.define("T4", glsl_vector(sums));
  out.define("MULTIPLY_ADD(a, b, c)", is_float(sums) ? "fma(a, b, c)" : "(a * b + c)");
  out.uint_argument("batches", problem.batches);
  out.uint_argument("m", problem.m);
  out.uint_argument("n", problem.n);
  out.uint_argument("k", problem.k);
  out.uint_argument("tiles_m", tiles_m);
  out.uint_argument("tiles_n", tiles_n);
  out.uint_argument("slice_length", choice.slice_length);
  out.include("matmul/tile.glsl");

  switch (tile.form) {
    case MatmulTile::Form::Direct:
      write_operand(out, "a", a);
      write_port(out, "b", b);
      write_port(out, "c", c, {{sums}});
      out.include("matmul/direct.glsl");
      break;
    case MatmulTile::Form::Staged:
      out.define("STAGED_K", kStagedDepth);
      write_loader(out, "a", a, tile.m, tile.k);
      write_loader(out, "b", b, tile.n, tile.k);
      write_vector_result(out, c, sums);
      out.include("matmul/staged.glsl");
      break;
    case MatmulTile::Form::Cooperative:
      write_matrix_types(out, problem.type, device);
      write_staged_operand(out, "a", as_bits(a), tile.m, tile.k);
      write_staged_operand(out, "b", as_bits(b), tile.n, tile.k);
      out.include("matmul/narrow_loader.glsl", "a");
      out.include("matmul/narrow_loader.glsl", "b");
      write_vector_result(out, c, sums);
      out.include("matmul/cooperative.glsl");
      break;
  }
  Dispatch dispatch = out.finish(tiles_m * tiles_n * problem.batches * choice.slices);
  dispatch.full_subgroups = tile.form == MatmulTile::Form::Cooperative;
  return dispatch;
}

}  // namespace pumice::vulkan
