#pragma once

// Products with a band of a packed matrix's rows. Lanes run along the rows, so that any layout of bits is
// only a table of shifts, and no sum crosses lanes.

#include <cstdint>
#include <span>

#include "base/dtype.h"

namespace pumice::cpu::simd {

/// Four codes of one row, a byte each. They are all in one group.
using Quad = uint32_t;

/// How a block of each row becomes quads.
struct CodeLayout {
  /// There is one for each field of each word of the low plane.
  struct Source {
    /// Its place among the block's quads.
    uint16_t quad;
    uint8_t high_word;
    uint8_t high_shift;
  };
  static constexpr int kMostHighWords = 32;

  int low_bits;
  int high_bits;
  /// Whether a quad's high bits are four neighbours, and not in a byte each.
  bool has_adjacent_high_bits;
  /// Makes signed codes unsigned.
  uint32_t flipped_bits;
  std::span<const Source> sources;
};

struct CodePlane {
  const uint8_t* first;
  int64_t row_pitch;
  int64_t block_pitch;
};

/// Some blocks of a band's rows.
struct Codes {
  const CodeLayout& layout;
  CodePlane low;
  CodePlane high;
  int64_t rows;
  int64_t blocks;
  /// As many bytes are fetched from here on meanwhile.
  intptr_t ahead;
};

/// What those codes stand for. Each array has the band's rows side by side.
struct Band {
  /// A multiple of two vectors.
  int64_t width;
  /// (group, row). A weight is its level times its scale, plus its offset.
  const float* scales;
  const float* offsets;
  /// The codes are cut into spans of this many quads, which each lie in one group.
  int span_quads;
  std::span<const int32_t> span_groups;
  /// A code's level is its entry here, or else itself plus `base_level`.
  const float* levels;
  float base_level;
  /// Is taken from codes that become floats, so that their sums do not cancel against the offsets.
  uint8_t centre;
};

/// Scales that need no arithmetic and come with no offsets, where they lie. A block is one of them.
struct StoredScales {
  CodePlane plane;
  /// Float32 or float16.
  DType type;
};

/// A sample's elements are these times `scale`.
struct SampleSpan {
  float scale;
  float sum;
};

/// In the order of the quads, one sample after another.
struct Samples {
  const void* elements;
  /// If so, the codes are unsigned, and have at most 6 bits. Otherwise the elements are floats.
  bool are_bytes;
  const SampleSpan* spans;
};

/// Whether samples may be bytes.
bool multiplies_bytes();
/// Spans have a multiple of 8 elements.
void round_to_bytes(std::span<const float> sample, int64_t span_length, int8_t* bytes, SampleSpan* spans);

/// Sets `sums` to the products with one sample. A span is what four words of the low plane hold, or else one
/// field of them. If there are `stored` scales, they take the place of the band's.
void multiply_codes(const Codes& codes, const Band& band, const StoredScales* stored, const Samples& sample,
                    float* sums);

/// Writes `quads`, as (quad, row), for the next two.
void unpack_quads(const Codes& codes, int64_t width, Quad* quads);
/// Writes the weights as panels for a Multiplier.
void expand_quads(const Quad* quads, const Band& band, float* panels, int64_t panel_width);
/// Adds the products with `count` samples of bytes to `sums`. Half a span's must fit in 16 bits.
void multiply_quads(const Quad* quads, const Band& band, const Samples& samples, int64_t count, float* sums);

}  // namespace pumice::cpu::simd
