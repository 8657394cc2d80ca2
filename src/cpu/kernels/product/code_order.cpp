#include "cpu/kernels/product/code_order.h"

#include <algorithm>
#include <numeric>

namespace pumice::cpu {

CodeOrder::CodeOrder(const graph::PackedProduct& format, int64_t low_bytes, int64_t span) {
  const int32_t fields = 8 / format.low_bits;
  const auto element_of = [&](int32_t source, int32_t place) {
    const int32_t byte = source / fields * 4 + place;
    const int32_t field = format.high_first ? fields - 1 - source % fields : source % fields;
    return (byte / format.low_run * fields + field) * format.low_run + byte % format.low_run;
  };
  std::vector<int32_t> sorted(low_bytes / 4 * fields);
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(sorted, {}, [&](int32_t source) { return element_of(source, 0) / span; });

  sources.resize(sorted.size());
  for (uint16_t quad = 0; const int32_t source : sorted) {
    const int32_t first = element_of(source, 0);
    const int32_t bit_in_runs = first / format.high_run * format.high_bits;
    const int32_t bit = 8 * (bit_in_runs / 8 * format.high_run + first % format.high_run) + bit_in_runs % 8;
    sources[source] = {quad++, static_cast<uint8_t>(bit / 32), static_cast<uint8_t>(bit % 32)};
    for (int32_t place = 0; place < 4; ++place) elements.push_back(element_of(source, place));
  }
}

}  // namespace pumice::cpu
