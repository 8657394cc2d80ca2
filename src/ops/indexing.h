#pragma once

#include <span>

#include "ops/map.h"

namespace pumice::ops {

/// Picks the coordinate in one dimension of a source.
struct Subscript {
  /// Broadcasts to the output.
  View indices;
  int64_t size;
  int64_t stride;
  bool counts_from_the_end = false;
};

/// Each element of `out` is that of `source`, which broadcasts to it, moved along by the subscripts.
/// A bad index gives zero, and an error at the next synchronisation.
void gather(Stream& stream, std::string_view name, const View& out, const View& source,
            std::span<const Subscript> subscripts);

/// Sets each row of `table` to the sum of the `rows` whose index names it, added in their order. `rows` has
/// the shape of `indices` and then a dimension of columns. Rows with the index `skipped` are left out.
/// `table` must be contiguous, and overlap nothing else.
void sum_by_index(Stream& stream, std::string_view name, const View& table, const View& rows,
                  const View& indices, int64_t skipped);

/// The elements where a mask is not zero, in row-major order.
class Selection {
 public:
  /// Waits for the device, because the count decides the shape of the result.
  Selection(Stream& stream, View mask);

  int64_t count() const { return count_; }
  /// Writes the selected elements of `source` to the vector `out`.
  void take(const View& out, const View& source) const;

 private:
  Stream& stream_;
  View mask_;
  /// How many are selected up to and including each element.
  View ranks_;
  int64_t count_ = 0;
};

}  // namespace pumice::ops
