// Adds to `sum` the dot product of two pairs of float16s.

#if IMITATES_PAIRS

float add_pairs(uint a, uint b, float sum) {
  precise float first = from_float16(a & 0xffffu) * from_float16(b & 0xffffu) + sum;
  precise float second = from_float16(a >> 16) * from_float16(b >> 16) + first;
  return second;
}

#else

#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_spirv_intrinsics : require
#define HAS_FLOAT16_TYPE

// OpFDot2MixAcc32VALVE, with DotProductFloat16AccFloat32VALVE.
spirv_instruction(extensions = ["SPV_VALVE_mixed_float_dot_product"], capabilities = [6912], id = 6916)
float mixed_dot(f16vec2 a, f16vec2 b, float sum);

float add_pairs(uint a, uint b, float sum) { return mixed_dot(unpackFloat2x16(a), unpackFloat2x16(b), sum); }

#endif
