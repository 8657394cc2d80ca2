// Brings a $_TILE × $_STEP block of operand `$` into registers, on its way to shared memory. `fetch` only issues
// loads, and uses none of their values, so they are under way while the block before is multiplied.
//
// A thread takes the same run of $_RUN along K from each of several rows. So each step works out few cursors,
// which matters when the operand is a convolution's sliding window.

// The rows and the depth of a piece, which is what one load brings.
#define $_SPAN ($_ALONG_K != 0 ? 1 : $_WIDTH)
#define $_DEPTH ($_WIDTH / $_SPAN)
#define $_K_THREADS ($_STEP / $_RUN)
#define $_ROW_THREADS (THREADS / $_K_THREADS)
#define $_ROW_STEP ($_ROW_THREADS * $_SPAN)
#define $_LOADS (($_TILE + $_ROW_STEP - 1) / $_ROW_STEP)
#if $_LANES_ALONG_K
#define $_K (OWN_THREAD % $_K_THREADS * $_RUN)
#define $_FIRST_ROW (OWN_THREAD / $_K_THREADS * $_SPAN)
#else
#define $_K (OWN_THREAD / $_ROW_THREADS * $_RUN)
#define $_FIRST_ROW (OWN_THREAD % $_ROW_THREADS * $_SPAN)
#endif
// In a small block, some threads have no row.
#define $_HAS_ROW(load) ($_TILE % $_ROW_STEP == 0 || $_FIRST_ROW + (load) * $_ROW_STEP < $_TILE)

$_Cursor $_rows[$_LOADS];
$_Piece $_pieces[$_LOADS][$_RUN / $_DEPTH];
bool $_inside[$_LOADS][$_RUN / $_DEPTH];

// K is evenly spaced within each $_EVEN elements, so a place among those is added once, at the start. If they
// are the whole step, what is left is the same for all threads.
#define $_K_WITHIN ($_EVEN == $_STEP ? $_K : 0)

void $_start(uint batch, uint first_row, uint rows) {
  $_Cursor first = plus($_axis0(batch), $_axis2($_K_WITHIN));
  UNROLLED(i, $_LOADS) $_rows[i] = plus(first, $_axis1(min(first_row + $_FIRST_ROW + i * $_ROW_STEP, (rows ^ fresh_zero) - $_SPAN)));
}

// Past the end of K, this reads the last columns again.
void $_fetch(uint first_k) {
  UNROLLED(piece, $_RUN / $_DEPTH) {
    uint k = first_k + ($_K - $_K_WITHIN) + piece * $_DEPTH / $_EVEN * $_EVEN;
    $_Cursor column = plus($_axis2(min(k, (args.$_depth ^ fresh_zero) - $_EVEN)), $_axis2(piece * $_DEPTH % $_EVEN));
    UNROLLED(i, $_LOADS) {
      bool inside;
      $_pieces[i][piece] = $_request(plus($_rows[i], column), inside);
      $_inside[i][piece] = inside && ($_WHOLE_STEPS != 0 || k < args.$_depth);
    }
  }
}

// The stored word that holds element `k` of the run, in row `row` of that load. Zero in the padding and past K.
$_Bits $_stored_word(uint load, uint row, uint k) {
  $_Bits word = $_pieces[load][k / $_DEPTH][(row + k % $_DEPTH) / $_STORED_PACK];
  return mix($_Bits(0), word, $_inside[load][k / $_DEPTH]);
}

$_Bits $_stored(uint load, uint row, uint k) {
#if $_STORED_PACK == 1
  return $_stored_word(load, row, k);
#else
  const int bits = 32 / $_STORED_PACK;
  return bitfieldExtract($_stored_word(load, row, k), int(row + k % $_DEPTH) % $_STORED_PACK * bits, bits);
#endif
}

#define $_element(load, row, k) $_decode($_stored(load, row, k))

#if $_PACK > 1
// The $_PACK elements from `k` on, as the operands' bits.
uint $_packed(uint load, uint row, uint k) {
#if $_IS_STORED_SO && $_ALONG_K && $_STORED_PACK == $_PACK
  return $_stored_word(load, row, k);
#elif $_IS_STORED_SO && $_STORED_PACK == 2 && defined(HAS_FLOAT16_TYPE)
  // One instruction, where masks and shifts take two.
  f16vec2 low = unpackFloat2x16($_stored_word(load, row, k)), high = unpackFloat2x16($_stored_word(load, row, k + 1));
  return packFloat2x16(f16vec2(low[row % 2], high[row % 2]));
#else
  uint word = 0;
  UNROLLED(i, $_PACK) word |= $_recode($_stored(load, row, k + i)) << i * 32 / $_PACK;
  return word;
#endif
}
#endif
