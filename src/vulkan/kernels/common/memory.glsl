// Loads and stores of raw bits, singly or four at once from an address aligned to all four.

#define DEFINE_POINTER(Name, T, alignment) \
  layout(buffer_reference, buffer_reference_align = alignment) buffer Name { T value; };
DEFINE_POINTER(Word, uint, 4)
DEFINE_POINTER(Word2, uvec2, 8)
DEFINE_POINTER(Word4, uvec4, 16)
DEFINE_POINTER(Long, uint64_t, 8)
DEFINE_POINTER(Long4, u64vec4, 32)

uint load32(uint64_t address) { return Word(address).value; }
void store32(uint64_t address, uint bits) { Word(address).value = bits; }
uvec4 load32x4(uint64_t address) { return Word4(address).value; }
void store32x4(uint64_t address, uvec4 bits) { Word4(address).value = bits; }

uint64_t load64(uint64_t address) { return Long(address).value; }
void store64(uint64_t address, uint64_t bits) { Long(address).value = bits; }
u64vec4 load64x4(uint64_t address) { return Long4(address).value; }
void store64x4(uint64_t address, u64vec4 bits) { Long4(address).value = bits; }

uvec4 load8x4(uint64_t address) { return (uvec4(load32(address)) >> uvec4(0, 8, 16, 24)) & 0xffu; }
void store8x4(uint64_t address, uvec4 bits) {
  store32(address, bits.x | bits.y << 8 | bits.z << 16 | bits.w << 24);
}
uvec4 load16x4(uint64_t address) { return (Word2(address).value.xxyy >> uvec4(0, 16, 0, 16)) & 0xffffu; }
void store16x4(uint64_t address, uvec4 bits) { Word2(address).value = bits.xz | bits.yw << 16; }

// For devices with no narrow storage. Other threads may be writing the rest of the word.
uint load_part(uint64_t address, uint mask) {
  return load32(address & ~3ul) >> 8 * (uint(address) & 3u) & mask;
}
void store_part(uint64_t address, uint mask, uint bits) {
  uint shift = 8 * (uint(address) & 3u);
  Word word = Word(address & ~3ul);
  atomicAnd(word.value, ~(mask << shift));
  atomicOr(word.value, bits << shift);
}

#if STORAGE_8BIT
DEFINE_POINTER(Byte, uint8_t, 1)
uint load8(uint64_t address) { return uint(Byte(address).value); }
void store8(uint64_t address, uint bits) { Byte(address).value = uint8_t(bits); }
#else
uint load8(uint64_t address) { return load_part(address, 0xffu); }
void store8(uint64_t address, uint bits) { store_part(address, 0xffu, bits); }
#endif

#if STORAGE_16BIT
DEFINE_POINTER(Short, uint16_t, 2)
uint load16(uint64_t address) { return uint(Short(address).value); }
void store16(uint64_t address, uint bits) { Short(address).value = uint16_t(bits); }
#else
uint load16(uint64_t address) { return load_part(address, 0xffffu); }
void store16(uint64_t address, uint bits) { store_part(address, 0xffffu, bits); }
#endif

// The 16-bit floats, rounded to nearest even in integers: drivers truncate `packHalf2x16`, or drop a
// conversion there and back.

uint shift_rounding(uint bits, uint count) {
  return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1u)) >> count;
}

float from_bfloat16(uint bits) { return uintBitsToFloat(bits << 16); }

uint to_bfloat16(float x) {
  uint bits = floatBitsToUint(x);
  return (bits & 0x7fffffffu) > 0x7f800000u ? 0x7fc0u : shift_rounding(bits, 16);
}

#if UNPACKS_SUBNORMALS
float from_float16(uint bits) { return unpackHalf2x16(bits).x; }
#else
float from_float16(uint bits) {
  uint magnitude = bits & 0x7fffu;
  uint wide = (magnitude << 13) + ((magnitude >= 0x7c00u ? 224u : 112u) << 23);
  if (magnitude < 0x400u) wide = floatBitsToUint(float(magnitude) * (1.0 / 16777216));
  return uintBitsToFloat(wide | (bits & 0x8000u) << 16);
}
#endif

uint to_float16(float x) {
  uint magnitude = floatBitsToUint(x) & 0x7fffffffu;
  uint exponent = magnitude >> 23;
  uint normal = min(shift_rounding(magnitude - (112u << 23), 13), 0x7c00u);
  uint subnormal = shift_rounding(magnitude & 0x7fffffu | 0x800000u, 126 - clamp(exponent, 100u, 112u));
  uint narrow = magnitude > 0x7f800000u ? 0x7e00u : exponent > 112 ? normal : subnormal;
  return narrow | floatBitsToUint(x) >> 16 & 0x8000u;
}
