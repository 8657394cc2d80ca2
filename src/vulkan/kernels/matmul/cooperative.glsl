// The product for matrix units: blocks of both operands in shared memory, and PART_M × PART_N float32 sums
// in each subgroup's accumulators. No shader may know which thread holds which sum, so they reach the
// store through shared memory.

#pragma use_vulkan_memory_model
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#if BFLOAT16
#extension GL_EXT_bfloat16 : require
#define Narrow bfloat16_t
#else
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define Narrow float16_t
#endif

#define MatrixA coopmat<Narrow, gl_ScopeSubgroup, MATRIX_M, MATRIX_K, gl_MatrixUseA>
#define MatrixB coopmat<Narrow, gl_ScopeSubgroup, MATRIX_K, MATRIX_N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

#define MATRICES_M (PART_M / MATRIX_M)
#define MATRICES_N (PART_N / MATRIX_N)
#define FIRST_M (gl_SubgroupID % (TILE_M / PART_M) * PART_M)
#define FIRST_N (gl_SubgroupID / (TILE_M / PART_M) * PART_N)
#define VECTORS (MATRIX_M * MATRIX_N / 4)
// The vectors in a line of a matrix, along the output's faster axis.
#define LINE ((c_ALONG_M ? MATRIX_M : MATRIX_N) / 4)

// Small matrices make for so many steps that, unrolled, they take the driver a minute to compile.
#if MATRIX_K < 16
#define SHORT_LOOP [[dont_unroll]]
#else
#define SHORT_LOOP [[unroll]]
#endif

shared vec4 finished[THREADS / SUBGROUP_SIZE * VECTORS];
Sums sums[MATRICES_M][MATRICES_N];

void multiply_blocks() {
  SHORT_LOOP for (uint step = 0; step < TILE_K; step += MATRIX_K) {
    uint k = held_below(step, TILE_K - MATRIX_K + 1);
    MatrixB b[MATRICES_N];
    UNROLLED(j, MATRICES_N) {
      coopMatLoad(b[j], b_block, b_offset(FIRST_N + j * MATRIX_N, k), b_PITCH, b_LAYOUT(BY_COLUMNS, BY_ROWS));
    }
    UNROLLED(i, MATRICES_M) {
      MatrixA a;
      coopMatLoad(a, a_block, a_offset(FIRST_M + i * MATRIX_M, k), a_PITCH, a_LAYOUT(BY_ROWS, BY_COLUMNS));
      UNROLLED(j, MATRICES_N) sums[i][j] = coopMatMulAdd(a, b[j], sums[i][j]);
    }
  }
}

void store_finished(uint batch, uint first_m, uint first_n) {
  const uint pieces = 4 / c_WIDTH;
  [[dont_unroll]] for (uint index = gl_SubgroupInvocationID; index < VECTORS * pieces; index += SUBGROUP_SIZE) {
    vec4 vector = finished[gl_SubgroupID * VECTORS + held_below(index / pieces, VECTORS)];
    uint along = index % (LINE * pieces) * c_WIDTH, across = index / (LINE * pieces);
    uint m = first_m + (c_ALONG_M ? along : across), n = first_n + (c_ALONG_M ? across : along);
    if (m >= args.m || n >= args.n) continue;
    c_Cursor at = plus(plus(c_axis0(batch), c_axis1(m)), c_axis2(n));
#if c_WIDTH == 4
    c_store4(at, float[4](vector.x, vector.y, vector.z, vector.w));
#else
    c_store(at, vector[index % 4]);
#endif
  }
}

void run(uint group) {
  Tile tile = tile_of(group);
  UNROLLED(i, MATRICES_M) UNROLLED(j, MATRICES_N) sums[i][j] = Sums(0);
  a_start(tile.batch, tile.m, args.m);
  b_start(tile.batch, tile.n, args.n);
  a_fetch(tile.k_begin);
  b_fetch(tile.k_begin);
  for (uint k = tile.k_begin; k < tile.k_end; k += TILE_K) {
    a_publish(k);
    b_publish(k);
    barrier();
    a_fetch(k + TILE_K);
    b_fetch(k + TILE_K);
    multiply_blocks();
    barrier();
  }

  // A loop, so that there is one copy of the fused store. The test keeps `sums` free of dynamic indices.
  [[dont_unroll]] for (uint matrix = 0; matrix < MATRICES_M * MATRICES_N; ++matrix) {
    uint down = matrix / MATRICES_N, along = matrix % MATRICES_N;
    Sums chosen;
    UNROLLED(i, MATRICES_M) UNROLLED(j, MATRICES_N) if (matrix == i * MATRICES_N + j) chosen = sums[i][j];
    coopMatStore(chosen, finished, gl_SubgroupID * VECTORS, LINE, c_ALONG_M ? BY_COLUMNS : BY_ROWS);
    subgroupBarrier();
    store_finished(tile.stored_batch, tile.m + FIRST_M + down * MATRIX_M, tile.n + FIRST_N + along * MATRIX_N);
    subgroupBarrier();
  }
}
