// The 16-bit floats, rounded to nearest even. `to_` and `from_` give and take their bits, of which a word holds
// one or two, and `round_to_` gives the nearest as a float.

// Its high half is the bfloat16.
uint carried_for_bfloat16(float x) {
  uint bits = floatBitsToUint(x);
  return mix(bits + 0x7fffu + bitfieldExtract(bits, 16, 1), 0x7fc00000u, isnan(x));
}

float from_bfloat16(uint bits) { return uintBitsToFloat(bits << 16); }
vec2 from_bfloat16x2(uint bits) { return uintBitsToFloat(uvec2(bits << 16, bits & 0xffff0000u)); }
uint to_bfloat16(float x) { return carried_for_bfloat16(x) >> 16; }
uint to_bfloat16x2(vec2 x) { return carried_for_bfloat16(x.x) >> 16 | carried_for_bfloat16(x.y) & 0xffff0000u; }
float round_to_bfloat16(float x) { return uintBitsToFloat(carried_for_bfloat16(x) & 0xffff0000u); }

#if CONVERTS_FLOAT16
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

// Compilers merge a conversion with the sum or product before it, and drop one that is undone at once. `precise`
// stops neither. `packHalf2x16` will not do, as it truncates.
vec2 from_float16x2(uint bits) { return vec2(unpackFloat2x16(bits)); }
float from_float16(uint bits) { return from_float16x2(bits).x; }
uint to_float16x2(vec2 x) { return packFloat2x16(f16vec2(uintBitsToFloat(floatBitsToUint(x) ^ HIDDEN_ZERO))); }
uint to_float16(float x) {
  return packFloat2x16(f16vec2(uintBitsToFloat(floatBitsToUint(x) ^ HIDDEN_ZERO), 0));
}
float round_to_float16(float x) { return from_float16(to_float16(x) ^ HIDDEN_ZERO); }

#else
const float kLeastNormalFloat16 = 1.0 / (1 << 14);

float from_float16(uint bits) {
  // The exponent goes to the top of float32's range, so that infinity and NaN stay, and is scaled back.
  precise float normal = uintBitsToFloat(bits << 13 & 0x0fffe000u | 224u << 23) * uintBitsToFloat(15u << 23);
  // This takes away the leading one, and is the lesser only if there is none.
  precise float subnormal = fma(normal, 2.0, -kLeastNormalFloat16);
  return uintBitsToFloat(min(floatBitsToUint(normal), floatBitsToUint(subnormal)) | bits << 16 & 0x80000000u);
}

// The power of two whose last place is worth that of `x` as a float16. Adding it rounds `x` there.
uint float16_rounder(float x) { return clamp(floatBitsToUint(x) & 0x7f800000u, 113u << 23, 143u << 23) + (13u << 23); }

uint to_float16(float x) {
  uint rounder = float16_rounder(x);
  precise float sum = abs(x) + uintBitsToFloat(rounder);
  // The sum has gained the significand, whose leading one counts in the exponent.
  uint magnitude = min(floatBitsToUint(sum) - rounder + (rounder >> 13) - (126u << 10), 0x7c00u);
  return mix(magnitude, 0x7e00u, isnan(x)) | floatBitsToUint(x) >> 16 & 0x8000u;
}

float round_to_float16(float x) {
  float rounder = uintBitsToFloat(float16_rounder(x));
  precise float magnitude = abs(x) + rounder - rounder;
  return uintBitsToFloat(floatBitsToUint(mix(magnitude, INFINITY, magnitude > 65504)) | floatBitsToUint(x) & 0x80000000u);
}

vec2 from_float16x2(uint bits) { return vec2(from_float16(bits), from_float16(bits >> 16)); }
uint to_float16x2(vec2 x) { return to_float16(x.x) | to_float16(x.y) << 16; }
#endif

void store_float16x4(uint64_t address, vec4 x) {
  Word2(address).value = uvec2(to_float16x2(x.xy), to_float16x2(x.zw));
}
void store_bfloat16x4(uint64_t address, vec4 x) {
  Word2(address).value = uvec2(to_bfloat16x2(x.xy), to_bfloat16x2(x.zw));
}
