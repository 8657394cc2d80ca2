// Operand `$` in `matrix_words`: a line along K for each row, $_PITCH words apart. A matrix unit reads any other
// layout an element at a time, so an operand that runs along its rows is transposed here, in registers.

#if $_SPLITS
// A float32 is nearly the sum of two bfloat16s. A line has all the high parts, and then all the low ones.
uvec2 $_split(float x) {
  uint bits = floatBitsToUint(x), magnitude = bits & 0x7fffffffu;
  // As a high part, an infinity would meet the other operand's low part, which may be zero or of either sign.
  uint high = (magnitude == 0x7f800000u ? 0x3f800000u : min(magnitude + 0x8000u, 0x7f7f0000u) & 0xffff0000u) | bits & 0x80000000u;
  precise float low = x - uintBitsToFloat(high);
  return uvec2(high, floatBitsToUint(low)) >> 16;
}
#endif

// Writes what was fetched to the block that starts at word `first`.
void $_publish(uint first) {
  UNROLLED(load, $_LOADS) if ($_HAS_ROW(load)) UNROLLED(row, $_SPAN) UNROLLED(word, $_RUN / $_PACK) {
    uint place = first + $_FIRST_ROW * $_PITCH + $_K / $_PACK + ((load * $_ROW_STEP + row) * $_PITCH + word);
#if $_SPLITS
    uvec2 parts = $_split($_element(load, row, word * 2)) | $_split($_element(load, row, word * 2 + 1)) << 16;
    matrix_words[place] = parts.x;
    matrix_words[place + $_STEP / 2] = parts.y;
#else
    matrix_words[place] = $_packed(load, row, word * $_PACK);
#endif
  }
}
