// What all forms of the product share. Ports: `a` (batch, m, k), `b` (batch, n, k), `c` (batch, m, n).
// Rows and columns past the edge repeat the last one, so loads need no check; they are never stored.

struct Tile {
  uint batch;
  uint m;
  uint n;
  uint k_begin;
  uint k_end;
  // With K split, each slice is stored as a batch of its own.
  uint stored_batch;
};

Tile tile_of(uint group) {
  uint tiles = args.tiles_m * args.tiles_n;
  uint stored_batch = group / tiles;
  uint k_begin = stored_batch / args.batches * args.slice_length;
  return Tile(stored_batch % args.batches, group % args.tiles_m * TILE_M, group % tiles / args.tiles_m * TILE_N,
              k_begin, min(k_begin + args.slice_length, args.k), stored_batch);
}
