// Attention for the software driver: no shared memory, and every thread takes all of a tile's columns.
// So a load of a key or a value has one address for all lanes, and becomes a broadcast.

// Unrolled, the stores would take seconds to compile.
#define EACH_STORED(i, count) [[dont_unroll]] for (uint i = 0; i < (count); ++i)

vec4 across_columns(vec4 own, bool adds) { return own; }

vec4 four_values(value_Cursor line, uint feature) {
  float values[4];
#if value_WIDTH == 4
  values = value_load4(plus(line, value_axis1(min(feature, args.features - 4))));
#else
  UNROLLED(j, 4) values[j] = value_load(plus(line, value_axis1(min(feature + j, args.features - 1))));
#endif
  return vec4(values[0], values[1], values[2], values[3]);
}

void add_values(mat4 weights, uint batch, uint first_column, uint first_feature) {
  value_Cursor lines[4];
  UNROLLED(j, 4) lines[j] = plus(value_axis0(batch), value_axis2(min(first_column + j, args.columns - 1)));
  UNROLLED(tile, FEATURE_TILES) if (first_feature + tile * TILE < args.features) UNROLLED(j, 4) {
    vec4 values = four_values(lines[j], first_feature + tile * TILE);
    // A weight of zero would not cancel an infinity.
    if (!WHOLE_TILES) values = mix(vec4(0), values, bvec4(first_column + j < args.columns));
    add_outer_product(results[tile], weights[j], values);
  }
}
