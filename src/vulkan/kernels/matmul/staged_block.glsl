// Operand `$` in shared memory, for threads that each multiply a few rows: a line of rows for each k, or for
// each pair if the words are pairs.

// In vectors. The padding spreads transposing writes over the banks.
#define $_PITCH ($_TILE / 4 + 1)

// Operands that take turns may share a block. It holds scalars, because several threads write to one vector's
// worth: Metal would write a whole vector back, and dozen misplaces one part of a 64-bit vector.
#ifndef $_block
shared $_Word $_block[STAGED_K * $_PITCH * 4];
#endif

$_Word4 $_vector(uint place) {
  return $_Word4($_block[place * 4], $_block[place * 4 + 1], $_block[place * 4 + 2], $_block[place * 4 + 3]);
}

// Writes what was fetched to the lines from `slot` on.
void $_publish(uint slot) {
  UNROLLED(load, $_LOADS) if ($_HAS_ROW(load)) UNROLLED(word, $_RUN / $_PACK) UNROLLED(row, $_SPAN) {
    uint place = (slot + $_K / $_PACK + word) * $_PITCH * 4 + $_FIRST_ROW + (load * $_ROW_STEP + row);
#if $_PACK == 1
    $_block[place] = $_element(load, row, word);
#else
    $_block[place] = $_packed(load, row, word * $_PACK);
#endif
  }
}
