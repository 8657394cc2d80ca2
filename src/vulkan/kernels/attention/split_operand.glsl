#define $_QUADS (($_LENGTH + 3) / 4)

// Four elements of a row of `$`, with zeros past its end.
vec4 $_quad(uint batch, uint row, uint quad) {
  $_Cursor line = plus($_axis0(batch), $_axis1(row));
  uint first = held_below(quad, $_QUADS) * 4;
#if $_WIDTH == 4
  float four[4] = $_load4(plus(line, $_axis2(first)));
  return vec4(four[0], four[1], four[2], four[3]);
#else
  vec4 four;
  UNROLLED(i, 4) four[i] = $_load(plus(line, $_axis2(held_below(first + i, $_LENGTH))));
  return mix(four, vec4(0), greaterThanEqual(first + uvec4(0, 1, 2, 3), uvec4($_LENGTH)));
#endif
}
