#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)

// No compiler knows that a grid has only two axes, so none can simplify across this.
#define HIDDEN_ZERO gl_WorkGroupID.z

// A loop may set this to a zero that seems to change with each turn. What is computed from it is then not
// hoisted out, where it would hold registers throughout.
uint fresh_zero = 0;
#define OWN_THREAD (gl_LocalInvocationIndex + fresh_zero)

// For code that serves both types: the integers of the same width, the bits after the point, and the
// exponent's bias.
#define float_Bits uint
#define float_Signed int
#define float_PLACES 23
#define float_BIAS 127
#define float_to_bits floatBitsToUint
#define float_from_bits uintBitsToFloat
#define double_Bits uint64_t
#define double_Signed int64_t
#define double_PLACES 52
#define double_BIAS 1023
#define double_to_bits doubleBitsToUint64
#define double_from_bits uint64BitsToDouble

// The device's own division, where a few steps of error do not matter. It may take a divisor above 2^126 for
// infinity. Every other division of floats is a `quotient`.
#define rough_quotient(a, b) ((a) / (b))

#define UNROLLED(i, count) [[unroll]] for (uint i = 0; i < (count); ++i)

// The software driver runs a loop's body once more after its test fails, and runs a short branch that is
// not taken, with all lanes off. It still does those loads whose address all lanes share. So an index
// that comes from a loop counter is held in range with this, and so is a guarded read's.
uint held_below(uint index, uint end) { return min(index, end - 1); }
uint64_t held_below(uint64_t index, uint64_t end) { return min(index, end - 1); }

// Unlike `?:`, these never become a branch.
#define DEFINE_CHOOSE(T) T choose(int condition, T a, T b) { return mix(b, a, condition != 0); }
DEFINE_CHOOSE(int)
DEFINE_CHOOSE(int64_t)
DEFINE_CHOOSE(float)
DEFINE_CHOOSE(double)

// The low word of the product, and the high one.
uvec2 wide_product(uint a, uint b) {
#if SLOW_HELPERS
  return unpackUint2x32(uint64_t(a) * b);
#else
  uvec2 words;
  umulExtended(a, b, words.y, words.x);
  return words;
#endif
}
