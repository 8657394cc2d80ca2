#include "ops/indexing/concatenation.h"

#include "base/check.h"

namespace pumice::ops {
namespace {

/// Whether the two make up short rows by halves, as in a rotary embedding.
bool are_halves(const View& out, const View& first, const View& second, int dim) {
  constexpr int64_t kShortest = 8;
  constexpr int64_t kLongest = 256;
  return first.shape == second.shape && first.dtype == out.dtype && second.dtype == out.dtype &&
         arithmetic_type(out.dtype) == DType::F32 && out.rank() < Dims::kCapacity / 2 &&
         out.strides[dim] == 1 && first.shape[dim] >= kShortest && first.shape[dim] <= kLongest;
}

}  // namespace

Dims joined_shape(std::span<const View> parts, int dim) {
  Dims shape = parts.front().shape;
  shape[dim] = 0;
  for (const View& part : parts) {
    if (part.rank() != shape.size() || part.shape.slice(0, dim) != shape.slice(0, dim) ||
        part.shape.from(dim + 1) != shape.from(dim + 1)) {
      fail("shapes {} and {} cannot be joined along dimension {}", to_string(parts.front().shape),
           to_string(part.shape), dim);
    }
    shape[dim] += part.shape[dim];
  }
  return shape;
}

void concatenate(Stream& stream, const View& out, std::span<const View> parts, int dim) {
  if (out.numel() == 0) return;
  if (parts.size() == 2 && parts[0].numel() > 0 && parts[1].numel() > 0) {
    if (are_halves(out, parts[0], parts[1], dim)) {
      // As one Map, it fuses like any other. Each element is read twice, but from the first-level cache.
      return map(stream, "cat", out.split(dim, 2), [&](Expression& element) {
        const Value is_first = element.coordinate(dim) == 0;
        const Value first = element.read(parts[0].repeat(dim, 2));
        return where(is_first, first, element.read(parts[1].repeat(dim, 2)));
      });
    }
    const bool moves_plainly = parts[1].dtype == out.dtype && out.dtype != DType::F64;
    if (const std::optional<View> rest = moves_plainly ? stream.extend(out, parts[0], dim) : std::nullopt)
      return copy(stream, *rest, parts[1]);
  }
  for (int64_t first = 0; const View& part : parts) {
    copy(stream, out.slice(dim, first, part.shape[dim]), part);
    first += part.shape[dim];
  }
}

}  // namespace pumice::ops
