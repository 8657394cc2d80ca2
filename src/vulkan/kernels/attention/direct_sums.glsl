vec4 four_features$(walked$_Cursor line, uint feature) {
  float values[4];
#if walked$_WIDTH == 4
  values = walked$_load4(plus(line, walked$_axis2(min(feature, args.width$ - 4))));
#else
  UNROLLED(j, 4) values[j] = walked$_load(plus(line, walked$_axis2(min(feature + j, args.width$ - 1))));
#endif
  return vec4(values[0], values[1], values[2], values[3]);
}

void add_to_sums$(mat4 weights, Walk walk, uint batch, uint first_column) {
  walked$_Cursor lines[4];
  UNROLLED(j, 4) lines[j] = plus(walked$_axis0(batch), walked$_axis1(min(first_column + j, args.columns - 1)));
  UNROLLED(tile, FEATURE_TILES$) if (first_feature$(walk, tile) < args.width$) UNROLLED(j, 4) {
    vec4 values = four_features$(lines[j], first_feature$(walk, tile));
    // A weight of zero would not cancel an infinity.
    if (!WHOLE_TILES) values = mix(vec4(0), values, bvec4(first_column + j < args.columns));
    add_outer_product(sums$[tile], weights[j], values);
  }
}
