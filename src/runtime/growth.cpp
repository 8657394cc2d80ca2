// How tensors come to lodge in a reserve, and leave it. redirection.cpp has what reads them there.

#include "runtime/growth.h"

#include <bit>

#include "graph/expression.h"
#include "runtime/lodging.h"

namespace pumice::runtime {
namespace {

using graph::View;

/// A concatenation that adds more than this is no step of a sequence.
constexpr int64_t kMostAdded = 8;
constexpr int64_t kFirstCapacity = 256;

/// The next of some round lengths, which are a quarter apart, or `least_step` if that is more.
int64_t capacity_for(int64_t length, int64_t least_step) {
  const auto step = static_cast<uint64_t>(std::max({least_step, length / 4, int64_t{1}}));
  return round_up(length + 1, static_cast<int64_t>(std::bit_floor(step)));
}

/// `like`, as it would lie in a reserve. Each step along `dim` is aligned, so that all appends share a plan.
View in_reserve(const View& like, int dim) {
  View view{nullptr, like.dtype, 0, like.shape, like.strides};
  const Dims order = like.memory_order();
  int64_t stride = 1;
  for (int place = order.size(); place-- > 0;) {
    if (order[place] == dim) continue;
    view.strides[order[place]] = stride;
    stride *= like.shape[order[place]];
  }
  view.strides[dim] = round_up(stride, graph::Access::kAlignment / size_of(like.dtype));
  return view;
}

/// `place`, in the reserve of `from`, if `start` is the last that is there and there is room after it.
std::optional<View> continuing(const Lodging& from, const View& start, View place, int dim) {
  const int64_t pitch = place.strides[dim];
  if (!from.filled || pitch != from.place.strides[from.dim]) return std::nullopt;
  place.storage = from.place.storage;
  place.offset = (*from.filled - start.shape[dim]) * pitch;
  const std::optional<View> found = from.locate(start);
  const bool is_last = found && found->same_elements(place.slice(dim, 0, start.shape[dim]));
  return is_last && place.span().end <= place.storage->bytes ? std::optional(place) : std::nullopt;
}

/// `place`, in a new reserve.
std::optional<View> beginning(Ledger& ledger, View place, int dim) {
  const int64_t pitch = place.strides[dim] * size_of(place.dtype);
  const int64_t length = place.shape[dim];
  for (const int64_t step : {std::min(kFirstCapacity, Lodging::kMostSpareBytes / pitch), int64_t{1}}) {
    place.storage = ledger.reserve(capacity_for(length, step) * pitch, length * pitch);
    if (place.storage) return place;
  }
  return std::nullopt;
}

graph::Node copy_of(const View& source, const View& destination) {
  const Dims& shape = destination.shape;
  const auto body = [&](graph::Expression& element) { element.write(destination, element.read(source)); };
  return graph::make_node("copy", graph::Map{},
                          graph::Expression::build(shape, destination.memory_order(), {shape.size()}, body));
}

}  // namespace

std::optional<View> Growth::extend(const View& result, const View& start, int dim) {
  const int64_t kept = start.shape[dim];
  const int64_t added = result.shape[dim] - kept;
  if (start.dtype != result.dtype || start.storage == result.storage || !Lodging::can_take(result))
    return std::nullopt;
  const Buffer& old = Buffer::of(start.storage);
  const bool is_a_step = added <= std::min(kept, kMostAdded);
  Buffer::of(result.storage).is_extension = is_a_step || old.lodging;

  const View layout = in_reserve(result, dim);
  std::optional<View> place = old.lodging ? continuing(*old.lodging, start, layout, dim) : std::nullopt;
  std::shared_ptr<int64_t> filled;
  if (place) {
    filled = old.lodging->filled;
  } else {
    // Only the second step in a row shows that a tensor is growing.
    if (is_a_step && old.is_extension) place = beginning(ledger_, layout, dim);
    if (!place) return std::nullopt;
    graph::Node copy = copy_of(start, place->slice(dim, 0, kept));
    point_at_reserves(copy.store());
    backlog_.add(std::move(copy));
    filled = std::make_shared<int64_t>(kept);
  }
  *filled += added;
  latest_length_ = kept + added;
  latest_capacity_ = (place->storage->bytes / size_of(place->dtype) - place->offset) / place->strides[dim];
  Lodging{*place, dim, latest_capacity_, std::move(filled)}.take(result);
  // A window that slides along a reserve has ever less room ahead of it, but then its length stays the same.
  if (place->offset != 0) latest_length_ = 0;
  return place->slice(dim, kept, added);
}

void Growth::bring_home(const graph::StorageRef& storage, bool writes) {
  std::shared_ptr<Lodging>& lodging = Buffer::of(storage).lodging;
  if (!lodging) return;
  if (!lodging->is_home) backlog_.add(copy_of(lodging->place, lodging->own_view(storage)));
  lodging->is_home = true;
  if (writes) lodging.reset();
}

}  // namespace pumice::runtime
