// Stores four features of a row.
void store_result$(uint batch, uint row, uint feature, vec4 sums) {
  if (row >= args.rows) return;
  result$_Cursor line = plus(result$_axis0(batch), result$_axis1(row));
#if result$_WIDTH == 4
  if (feature < args.width$) result$_store4(plus(line, result$_axis2(feature)), float[4](sums.x, sums.y, sums.z, sums.w));
#else
  UNROLLED(j, 4) if (feature + j < args.width$) result$_store(plus(line, result$_axis2(feature + j)), sums[j]);
#endif
}
