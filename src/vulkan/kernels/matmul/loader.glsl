// Moves a $_TILE × TILE_K block of operand `$` through registers into shared memory, so that the next
// block's loads overlap this one's arithmetic.
//
// A thread keeps to one k (or one vector of k) and takes several rows. So each step works out one
// cursor, which matters when the operand is a convolution's sliding window.

#if $_ALONG_K
#define $_K_THREADS (TILE_K / $_WIDTH)
#define $_ROW_STEP (THREADS / $_K_THREADS)
#define $_K (gl_LocalInvocationID.x % $_K_THREADS * $_WIDTH)
#define $_FIRST_ROW (gl_LocalInvocationID.x / $_K_THREADS)
#else
#define $_ROW_STEP (THREADS / TILE_K * $_WIDTH)
#define $_K (gl_LocalInvocationID.x / (THREADS / TILE_K))
#define $_FIRST_ROW (gl_LocalInvocationID.x % (THREADS / TILE_K) * $_WIDTH)
#endif
#define $_LOADS (($_TILE + $_ROW_STEP - 1) / $_ROW_STEP)
// In vectors. The padding spreads transposing writes over the banks.
#define $_PITCH ($_TILE / 4 + 1)

// Operands that take turns may share a block. It holds scalars, because several threads write to one vector's
// worth: Metal would write a whole vector back, and dozen misplaces one part of a 64-bit vector.
#ifndef $_block
shared T $_block[STAGED_K * $_PITCH * 4];
#endif
$_Cursor $_rows[$_LOADS];
T $_fetched[$_LOADS][$_WIDTH];

T4 $_vector(uint place) {
  return T4($_block[place * 4], $_block[place * 4 + 1], $_block[place * 4 + 2], $_block[place * 4 + 3]);
}

void $_start(uint batch, uint first_row, uint rows) {
  uint last_row = rows - ($_ALONG_K != 0 ? 1 : $_WIDTH);
  UNROLLED(i, $_LOADS) {
    $_rows[i] = plus($_axis0(batch), $_axis1(min(first_row + $_FIRST_ROW + i * $_ROW_STEP, last_row)));
  }
}

// Past the end of K, this reads the last column again, and `publish` zeroes it.
void $_fetch(uint k) {
  $_Cursor column = $_axis2(min(k + $_K, args.$_depth - ($_ALONG_K != 0 ? $_WIDTH : 1)));
  UNROLLED(i, $_LOADS) {
#if $_WIDTH == 4
    $_fetched[i] = $_load4(plus($_rows[i], column));
#else
    $_fetched[i][0] = $_load(plus($_rows[i], column));
#endif
  }
}

void $_publish(uint k, uint slot) {
  if ($_TILE < $_ROW_STEP && $_FIRST_ROW >= $_TILE) return;
  int inside = int($_WHOLE_STEPS != 0 || k + $_K < args.$_depth);
  UNROLLED(i, $_LOADS) {
    uint place = (slot + $_K) * $_PITCH + $_FIRST_ROW / 4 + i * $_ROW_STEP / 4;
    UNROLLED(lane, $_WIDTH) {
      uint offset = $_WIDTH == 4 && $_ALONG_K == 0 ? lane : lane * $_PITCH * 4 + $_FIRST_ROW % 4;
      $_block[place * 4 + offset] = choose(inside, $_fetched[i][lane], T(0));
    }
  }
}
