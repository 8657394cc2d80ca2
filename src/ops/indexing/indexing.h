#pragma once

#include <functional>
#include <optional>
#include <span>

#include "ops/map.h"

namespace pumice::ops {

/// Picks the coordinate in one dimension of a source.
struct Subscript {
  /// Broadcasts to the shape of the output, or of the target.
  View indices;
  int64_t size;
  int64_t stride;
  bool counts_from_the_end = false;
  /// An index that names no element, and is no error.
  std::optional<int64_t> ignored;
  /// Whether an earlier node has made every index a good one.
  bool is_checked = false;
};

/// Where the subscripts move an access of `start` to. A bad index turns it off, and is reported.
graph::Reach follow(Expression& at, std::string_view name, const View& start,
                    std::span<const Subscript> subscripts);

/// Each element of `out` is that of `source`, which broadcasts to it, moved along by the subscripts.
/// A bad index gives zero, and an error at the next synchronisation.
void gather(Stream& stream, std::string_view name, const View& out, const View& source,
            std::span<const Subscript> subscripts);

/// How a scattered value meets the element that it lands on.
enum class Combine : uint8_t {
  Race,     ///< It replaces it. Of several that land on one element, any may stay.
  Replace,  ///< Likewise, but the last stays. This and the rest apply values in row-major order.
  Add,
  Multiply,
  Max,
  Min,
};

/// The reverse of `gather`: each of `values`, which broadcasts to `target`, lands on that element of
/// `target`, moved along by the subscripts. A bad index writes nothing, and gives an error at the next
/// synchronisation.
void scatter(Stream& stream, std::string_view name, const View& target, const View& values,
             std::span<const Subscript> subscripts, Combine combine);

/// Values that are worked out as they land, and never stored.
struct Updates {
  std::function<Value(Expression&)> value;
  /// Whether those that land on the same elements are already side by side, which saves a sort.
  bool are_grouped = false;
};
void scatter(Stream& stream, std::string_view name, const View& target, const Updates& updates,
             std::span<const Subscript> subscripts, Combine combine);

/// The elements where a mask is not zero, in row-major order.
class Selection {
 public:
  /// Waits for the device, because the count decides the shape of the result.
  Selection(Stream& stream, View mask);

  int64_t count() const { return count_; }
  /// How many are selected up to and including each element.
  const View& ranks() const { return ranks_; }
  /// Writes the selected elements of `source` to the vector `out`.
  void take(const View& out, const View& source) const;

 private:
  Stream& stream_;
  View mask_;
  View ranks_;
  int64_t count_ = 0;
};

}  // namespace pumice::ops
