#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_spirv_intrinsics : require

// Without SignedZeroInfNanPreserve (mode 4461, capability 4466) a driver may assume that NaN and
// infinity never occur.
#if KEEP_NAN
spirv_execution_mode(capabilities = [4466], 4461, 32);
#endif
// Without RoundingModeRTE (mode 4462, capability 4467) it may round towards zero.
#if ROUND_TO_EVEN
spirv_execution_mode(capabilities = [4467], 4462, 32);
#endif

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

uint high_product(uint a, uint b) {
  uint high, low;
  umulExtended(a, b, high, low);
  return high;
}
