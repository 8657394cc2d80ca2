#pragma once

#include <vector>

#include "cpu/simd/packed_rows.h"
#include "graph/families.h"

namespace pumice::cpu {

/// The order in which a block's codes are cheapest to unpack. It leaves each in its own span.
struct CodeOrder {
  CodeOrder(const graph::PackedProduct& format, int64_t low_bytes, int64_t span);

  std::vector<simd::CodeLayout::Source> sources;
  /// The element that each byte of each quad is.
  std::vector<int32_t> elements;
};

}  // namespace pumice::cpu
