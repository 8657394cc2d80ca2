// A workgroup takes TILE_ROWS rows, and walks along the columns TILE at a time. Each thread holds a 4 × 4
// patch of those scores, and a like patch of each tile of the result: `patch[j][i]` is row i of column j.

#define SIDE (TILE / 4)
// Neighbouring threads take neighbouring columns.
#define ROW_PATCH (gl_LocalInvocationID.x / SIDE)
#define COLUMN_PATCH (gl_LocalInvocationID.x % SIDE)

mat4 results[FEATURE_TILES];

void add_outer_product(inout mat4 sums, vec4 rows, vec4 columns) {
  UNROLLED(j, 4) sums[j] = fma(rows, vec4(columns[j]), sums[j]);
}
