// The product for VK_NV_cooperative_matrix2: the whole tile is one matrix, and the driver shares it out among
// the subgroups and pipelines its loads.

#define TileSums coopmat<float, WHOLE_GROUP, TILE_M, TILE_N, gl_MatrixUseAccumulator>

Tile own_tile;

float store_sum(const uint row, const uint column, const float sum) {
  uint m = own_tile.m + row, n = own_tile.n + column;
  if (m < args.m && n < args.n) c_store(plus(plus(c_axis0(own_tile.stored_batch), c_axis1(m)), c_axis2(n)), sum);
  return sum;
}

void run(uint group) {
  own_tile = tile_of(group);
  TileSums sums = TileSums(0);
  a_open(own_tile.batch, own_tile.m, args.m, own_tile.k_begin);
  b_open(own_tile.batch, own_tile.n, args.n, own_tile.k_begin);
  for (uint k = own_tile.k_begin; k < own_tile.k_end; k += TILE_K) {
    a_Matrix a = a_matrix(k);
    b_Matrix b = b_matrix(k);
    sums = coopMatMulAdd(a, b, sums);
  }
  coopMatPerElementNV(sums, sums, store_sum);
}
