#include "vulkan/kernels/common/matrices.h"

#include "vulkan/kernels/common/glsl_types.h"

namespace pumice::vulkan {
namespace {

void write_operand_type(KernelWriter& out, DType operands) {
  const std::string_view name = name_of(operands);
  out.line("#extension GL_EXT_{}{} : require",
           operands == DType::BF16 ? "" : "shader_explicit_arithmetic_types_", name);
  if (operands == DType::F16) out.define("HAS_FLOAT16_TYPE", "");
  out.define("Operand", fmt::format("{}_t", name));
}

}  // namespace

std::optional<MatrixShape> matrix_shape(DType operands, const Traits& device) {
  switch (operands) {
    case DType::F16: return device.float16_matrix;
    case DType::BF16: return device.bfloat16_matrix;
    case DType::I8: return device.int8_matrix;
    default: return std::nullopt;
  }
}

void write_matrices(KernelWriter& out, DType operands, int64_t words, const Traits& device) {
  const MatrixShape shape = matrix_shape(operands, device).value_or(MatrixShape{});
  const GlslType& sums = glsl_type(arithmetic_type(operands));
  out.define("IMITATES_MATRICES", device.imitates_instructions);
  out.define("SUBGROUP_SIZE", device.subgroup_size);
  out.define("MATRIX_M", shape.m);
  out.define("MATRIX_N", shape.n);
  out.define("MATRIX_K", shape.k);
  out.define("MATRIX_WORDS", words);
  out.define("OPERANDS_IN_A_WORD", 4 / size_of(operands));
  out.define("Sum", sums.scalar);
  out.define("operand_from_bits(x)", substitute(glsl_type(operands).decode, "x"));
  out.define("sum_from_bits(x)", substitute(sums.decode, "x"));
  out.define("sum_to_bits(x)", substitute(sums.encode, "x"));
  if (!device.imitates_instructions) {
    write_operand_type(out, operands);
    out.require_full_subgroups();
    out.use(operands == DType::F16    ? Instructions::Float16Matrices
            : operands == DType::BF16 ? Instructions::Bfloat16Matrices
                                      : Instructions::Int8Matrices);
  }
  out.include("common/matrices.glsl");
}

bool has_workgroup_matrices(DType operands, const Traits& device) {
  return matrix_shape(operands, device) &&
         (operands == DType::F16 ? device.float16_workgroups
                                 : operands == DType::BF16 && device.bfloat16_workgroups);
}

void write_workgroup_matrices(KernelWriter& out, DType operands, int64_t words, const Traits& device) {
  write_matrices(out, operands, words, device);
  out.use(operands == DType::F16 ? Instructions::Float16Workgroups : Instructions::Bfloat16Workgroups);
  out.line("#extension GL_NV_cooperative_matrix2 : require");
  out.define("WHOLE_GROUP", device.imitates_workgroups ? "gl_ScopeSubgroup" : "gl_ScopeWorkgroup");
}

}  // namespace pumice::vulkan
