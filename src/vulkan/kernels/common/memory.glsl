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
uvec2 load32x2(uint64_t address) { return Word2(address).value; }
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
