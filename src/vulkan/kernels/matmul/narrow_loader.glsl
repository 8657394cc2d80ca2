// Moves a $_TILE × TILE_K block of the 16-bit operand `$` through registers into shared memory, as bits.
//
// A matrix unit reads either layout, so the block keeps the operand's own: it is lines along the faster
// axis. A thread takes the same run of eight from each of several lines.

#if $_ALONG_K
#define $_LINES $_TILE
#define $_RUNS (TILE_K / 8)
#define $_LAYOUT(along_k, along_rows) along_k
#else
#define $_LINES TILE_K
#define $_RUNS ($_TILE / 8)
#define $_LAYOUT(along_k, along_rows) along_rows
#endif
#define $_LINE_STEP (THREADS / $_RUNS)
#define $_LOADS (($_LINES + $_LINE_STEP - 1) / $_LINE_STEP)
#define $_PIECES (8 / $_WIDTH)
// In runs. The padding spreads the lines over the banks.
#define $_PITCH ($_RUNS + 1)

shared uvec4 $_block[$_LINES * $_PITCH];
$_Cursor $_rows[$_LAYOUT($_LOADS, $_PIECES)];
uvec4 $_fetched[$_LOADS];

uint $_line(uint load) { return gl_LocalInvocationID.x / $_RUNS + load * $_LINE_STEP; }
uint $_place(uint piece) { return gl_LocalInvocationID.x % $_RUNS * 8 + piece * $_WIDTH; }
uint $_k(uint load, uint piece) { return $_LAYOUT($_place(piece), $_line(load)); }

// Where the matrix that starts at this row and k is, in the block.
uint $_offset(uint row, uint k) { return $_LAYOUT(row * $_PITCH + k / 8, k * $_PITCH + row / 8); }

void $_start(uint batch, uint first_row, uint rows) {
  UNROLLED(i, $_rows.length()) {
    uint row = first_row + $_LAYOUT($_line(i), $_place(i));
    $_rows[i] = plus($_axis0(batch), $_axis1(min(row, rows - $_LAYOUT(1, $_WIDTH))));
  }
}

// Past the end of K, this reads the last column again, and `publish` zeroes it.
void $_fetch(uint k) {
  UNROLLED(load, $_LOADS) {
    int halves[8];
    UNROLLED(piece, $_PIECES) {
      $_Cursor column = $_axis2(min(k + $_k(load, piece), args.$_depth - $_LAYOUT($_WIDTH, 1)));
      $_Cursor at = plus($_rows[$_LAYOUT(load, piece)], column);
#if $_WIDTH == 4
      int vector[4] = $_load4(at);
      UNROLLED(lane, 4) halves[piece * 4 + lane] = vector[lane];
#else
      halves[piece] = $_load(at);
#endif
    }
    UNROLLED(word, 4) $_fetched[load][word] = bitfieldInsert(halves[2 * word], halves[2 * word + 1], 16, 16);
  }
}

void $_publish(uint k) {
  UNROLLED(load, $_LOADS) {
    uvec4 run = $_fetched[load];
#if !$_WHOLE_STEPS
    UNROLLED(element, 8) {
      bool outside = k + $_k(load, element / $_WIDTH) >= args.$_depth;
      run[element / 2] &= mix(~0u, 0xffff0000u >> element % 2 * 16, outside);
    }
#endif
    if ($_LINES % $_LINE_STEP == 0 || $_line(load) < $_LINES) {
      $_block[$_line(load) * $_PITCH + gl_LocalInvocationID.x % $_RUNS] = run;
    }
  }
}
