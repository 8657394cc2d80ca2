// Operand `$` as a workgroup's matrix, $_TILE rows by $_STEP of K at a time. `open` takes the rows, and `matrix`
// each k in turn.

#if $_IS_LEFT
#define $_Matrix coopmat<Operand, WHOLE_GROUP, $_TILE, $_STEP, gl_MatrixUseA>
#else
#define $_Matrix coopmat<Operand, WHOLE_GROUP, $_STEP, $_TILE, gl_MatrixUseB>
#endif

#if $_IS_TENSOR

// Plain memory, which the driver reads itself. Past the edges it gives zeros, at a cost.
#define $_CLAMP ($_IS_RAGGED != 0 ? gl_CooperativeMatrixClampModeConstantNV : gl_CooperativeMatrixClampModeUndefinedNV)
layout(buffer_reference, buffer_reference_align = 16) readonly buffer $_Elements { Operand elements[]; };

uint64_t $_address;
uint $_first_row;
uint $_row_count;

void $_open(uint batch, uint first_row, uint rows, uint k) {
  bool inside;
  $_address = $_locate($_axis0(batch), inside);
  $_first_row = first_row;
  $_row_count = rows;
}

$_Matrix $_matrix(uint k) {
  tensorLayoutNV<2, $_CLAMP> lines = createTensorLayoutNV(2, $_CLAMP);
#if $_ALONG_K
  lines = setTensorLayoutDimensionNV(lines, $_row_count, args.$_depth);
#else
  lines = setTensorLayoutDimensionNV(lines, args.$_depth, $_row_count);
#endif
  // The mask tells the compiler that wide loads are aligned.
  lines = setTensorLayoutStrideNV(lines, args.$_line & ~7u, 1);
#if $_ALONG_K
  lines = sliceTensorLayoutNV(lines, $_first_row, $_TILE, k, $_STEP);
#else
  lines = sliceTensorLayoutNV(lines, k, $_STEP, $_first_row, $_TILE);
#endif

  $_Matrix matrix;
#if $_ALONG_K == $_IS_LEFT
  coopMatLoadTensorNV(matrix, $_Elements($_address).elements, 0, lines);
#else
  coopMatLoadTensorNV(matrix, $_Elements($_address).elements, 0, lines, createTensorViewNV(2, false, 1, 0));
#endif
  return matrix;
}

#else

void $_open(uint batch, uint first_row, uint rows, uint k) {
  $_start(batch, first_row, rows);
  $_fetch(k);
}

$_Matrix $_matrix(uint k) {
  $_publish(0);
  barrier();
  $_fetch(k + $_STEP);
  $_Matrix matrix;
  coopMatLoad(matrix, matrix_words, 0, $_PITCH, $_IS_LEFT != 0 ? BY_ROWS : BY_COLUMNS);
  barrier();
  return matrix;
}

#endif
