// Each thread holds a 4 × 4 patch of a tile's scores, and a like patch of each tile of a result:
// `patch[j][i]` is row i of column j.

#define SIDE (TILE_COLUMNS / 4)
// Neighbouring threads take neighbouring keys.
#define ROW_PATCH (ROWS_ARE_KEYS ? OWN_THREAD % (TILE_ROWS / 4) : OWN_THREAD / SIDE)
#define COLUMN_PATCH (ROWS_ARE_KEYS ? OWN_THREAD / (TILE_ROWS / 4) : OWN_THREAD % SIDE)

void add_outer_product(inout mat4 sums, vec4 rows, vec4 columns) {
  UNROLLED(j, 4) sums[j] = fma(rows, vec4(columns[j]), sums[j]);
}
