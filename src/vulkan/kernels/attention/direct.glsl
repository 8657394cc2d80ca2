// Attention for the software driver: no shared memory, and every thread takes all of a tile's columns.
// So a load of a key or a value has one address for all lanes, and becomes a broadcast.

// Unrolled, the stores would take seconds to compile.
#define EACH_STORED(i, count) [[dont_unroll]] for (uint i = 0; i < (count); ++i)

vec4 across_columns(vec4 own, bool adds) { return own; }
