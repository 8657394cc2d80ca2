// A subgroup's matrix unit. Matrices come from `matrix_words`, and go back there: no shader may know which
// thread holds which element. Offsets and strides count words, and are multiples of four.
//
//   load_a(MatrixA, offset, stride, layout)    MATRIX_M × MATRIX_K
//   keep_a(KeptA, offset, stride)              a MatrixA, by rows, that outlasts its words
//   load_b(MatrixB, offset, stride, layout)    MATRIX_K × MATRIX_N
//   load_sums, store_sums(Sums, offset, stride, layout)
//   Sums multiply_add(MatrixA, MatrixB, Sums), scaled(Sums, Sums), sums_of(Sum)
//
// Imitation asks two things more. An operand is used before its words change, and every subgroup reaches each
// `subgroup_barrier`.

shared uint matrix_words[MATRIX_WORDS];

#if IMITATES_MATRICES

#define SUBGROUP (OWN_THREAD / SUBGROUP_SIZE)
#define LANE (OWN_THREAD % SUBGROUP_SIZE)
#define subgroup_barrier barrier
#define BY_ROWS 0
#define BY_COLUMNS 1

// Each lane has neighbouring rows of one column.
#define LANE_SUMS (MATRIX_M * MATRIX_N / SUBGROUP_SIZE)
#define LANE_ROW (LANE / MATRIX_N * LANE_SUMS)
#define LANE_COLUMN (LANE % MATRIX_N)

struct Placed { uint offset; uint stride; uint layout_; };
struct Sums { Sum of_lane[LANE_SUMS]; };
#define MatrixA Placed
#define MatrixB Placed
#define load_a(matrix, offset, stride, layout) matrix = Placed(offset, stride, layout)
#define load_b load_a

// In elements, of which a word holds `pack`. A misaligned matrix is wrong, as it may be on a card.
uint place_of(Placed matrix, uint pack, uint row, uint column) {
  uvec2 steps = matrix.layout_ == BY_ROWS ? uvec2(row, column) : uvec2(column, row);
  return ((matrix.offset & ~3u) + steps.x * (matrix.stride & ~3u)) * pack + steps.y;
}

Sum element_of(Placed matrix, uint row, uint column) {
  const uint bits = 32 / OPERANDS_IN_A_WORD;
  uint place = place_of(matrix, OPERANDS_IN_A_WORD, row, column);
  uint word = matrix_words[held_below(place / OPERANDS_IN_A_WORD, MATRIX_WORDS)];
  return operand_from_bits((word >> place % OPERANDS_IN_A_WORD * bits & (1u << bits) - 1));
}

Sums multiply_add(Placed a, Placed b, Sums sums) {
  [[dont_unroll]] for (uint k = 0; k < MATRIX_K; ++k) {
    Sum factor = element_of(b, k, LANE_COLUMN);
    UNROLLED(i, LANE_SUMS) {
      precise Sum next = element_of(a, LANE_ROW + i, k) * factor + sums.of_lane[i];
      sums.of_lane[i] = next;
    }
  }
  return sums;
}

struct KeptA { Sum of_lane[LANE_SUMS][MATRIX_K]; };

void keep_a(out KeptA kept, uint offset, uint stride) {
  [[dont_unroll]] for (uint k = 0; k < MATRIX_K; ++k) {
    UNROLLED(i, LANE_SUMS) kept.of_lane[i][k] = element_of(Placed(offset, stride, BY_ROWS), LANE_ROW + i, k);
  }
}

Sums multiply_add(KeptA a, Placed b, Sums sums) {
  [[dont_unroll]] for (uint k = 0; k < MATRIX_K; ++k) {
    Sum factor = element_of(b, k, LANE_COLUMN);
    UNROLLED(i, LANE_SUMS) {
      precise Sum next = a.of_lane[i][k] * factor + sums.of_lane[i];
      sums.of_lane[i] = next;
    }
  }
  return sums;
}

Sums sums_of(Sum value) {
  Sums sums;
  UNROLLED(i, LANE_SUMS) sums.of_lane[i] = value;
  return sums;
}

Sums scaled(Sums sums, Sums factors) {
  UNROLLED(i, LANE_SUMS) sums.of_lane[i] *= factors.of_lane[i];
  return sums;
}

void load_sums(out Sums sums, uint offset, uint stride, uint layout_) {
  UNROLLED(i, LANE_SUMS) {
    uint word = matrix_words[place_of(Placed(offset, stride, layout_), 1, LANE_ROW + i, LANE_COLUMN)];
    sums.of_lane[i] = sum_from_bits(word);
  }
}

void store_sums(Sums sums, uint offset, uint stride, uint layout_) {
  UNROLLED(i, LANE_SUMS) {
    matrix_words[place_of(Placed(offset, stride, layout_), 1, LANE_ROW + i, LANE_COLUMN)] = sum_to_bits(sums.of_lane[i]);
  }
}

#else

#pragma use_vulkan_memory_model
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

#define SUBGROUP (gl_SubgroupID + fresh_zero)
#define LANE (gl_SubgroupInvocationID + fresh_zero)
#define subgroup_barrier subgroupBarrier
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

#define MatrixA coopmat<Operand, gl_ScopeSubgroup, MATRIX_M, MATRIX_K, gl_MatrixUseA>
#define MatrixB coopmat<Operand, gl_ScopeSubgroup, MATRIX_K, MATRIX_N, gl_MatrixUseB>
#define Sums coopmat<Sum, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator>

#define load_a(matrix, offset, stride, layout) coopMatLoad(matrix, matrix_words, offset, stride, layout)
#define load_b load_a
#define KeptA MatrixA
#define keep_a(matrix, offset, stride) load_a(matrix, offset, stride, BY_ROWS)
#define load_sums load_a
#define store_sums(sums, offset, stride, layout) coopMatStore(sums, matrix_words, offset, stride, layout)
#define multiply_add coopMatMulAdd
#define sums_of Sums
#define scaled(sums, factors) ((sums) * (factors))

#endif
