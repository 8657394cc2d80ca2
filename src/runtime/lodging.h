#pragma once

#include "graph/correspondence.h"
#include "runtime/buffer.h"

namespace pumice::runtime {

/// Where a storage's elements are, in a reserve. See Growth.
struct Lodging {
  /// A reserve has no more than this to spare, or a quarter of what it holds.
  static constexpr int64_t kMostSpareBytes = 2 << 20;

  /// In their order. Its dimension `dim` could be `capacity` long.
  graph::View place;
  int dim;
  int64_t capacity;
  /// How far the reserve is filled along that dimension. Null if nothing may be added to it.
  std::shared_ptr<int64_t> filled;
  /// Whether the storage's own memory holds them too.
  bool is_home = false;

  /// Whether `view` is all of a storage that has never been used, and so could lodge.
  static bool can_take(const graph::View& view) {
    const Buffer& buffer = Buffer::of(view.storage);
    return !buffer.ever_queued && !buffer.memory && view.span().size() == buffer.bytes && view.is_dense();
  }
  /// Becomes that of the storage of `view`, in whose order of dimensions it has been given.
  void take(const graph::View& view) && {
    const Dims order = view.memory_order();
    place = place.permute(order);
    dim = static_cast<int>(inverse_permutation(order)[dim]);
    Buffer& buffer = Buffer::of(view.storage);
    buffer.ever_queued = true;
    buffer.lodging = std::make_shared<Lodging>(std::move(*this));
  }

  graph::View own_view(const graph::StorageRef& storage) const {
    return graph::View::contiguous(storage, place.dtype, place.shape);
  }
  /// Where a view of the storage is in the reserve, if strides can say.
  std::optional<graph::View> locate(const graph::View& view) const {
    if (view.dtype != place.dtype || view.numel() == 0) return std::nullopt;
    return graph::corresponding(view, own_view(view.storage), place);
  }
};

}  // namespace pumice::runtime
