#include "graph/pieces.h"

#include <set>

#include "graph/correspondence.h"
#include "graph/splice.h"

namespace pumice::graph {
namespace {

/// Null unless `store` writes a piece of `whole`. Sharing the range puts the distance between the two in the
/// window's key.
const View* piece_written_by(const Port& store, const Access& whole) {
  const auto found = std::ranges::find_if(store.accesses, [&](const Access& write) {
    return write.writes && !write.roams && write.view.storage == whole.view.storage &&
           write.view.dtype == whole.view.dtype && write.range == whole.range;
  });
  return found != store.accesses.end() ? &found->view : nullptr;
}

/// How far `view` reaches past its first element, by those of its strides that are below `period`.
int64_t reach_within(const View& view, int64_t period) {
  int64_t reach = 0;
  for (int dim = 0; dim < view.rank(); ++dim)
    reach += view.strides[dim] < period ? (view.shape[dim] - 1) * view.strides[dim] : 0;
  return reach;
}

/// Whether the two keep apart within some period of their strides, counting from the element `origin`.
bool are_disjoint(const View& a, const View& b, int64_t origin) {
  std::set<int64_t, std::greater<>> periods{INT64_MAX};
  for (const View* view : {&a, &b}) {
    for (int dim = 0; dim < view->rank(); ++dim) {
      if (view->shape[dim] > 1 && view->strides[dim] > 0) periods.insert(view->strides[dim]);
    }
  }
  int64_t first_of_a = a.offset - origin;
  int64_t first_of_b = b.offset - origin;
  for (const int64_t period : periods) {
    first_of_a %= period;
    first_of_b %= period;
    const int64_t last_of_a = first_of_a + reach_within(a, period);
    const int64_t last_of_b = first_of_b + reach_within(b, period);
    if (std::max(last_of_a, last_of_b) >= period) return false;
    if (last_of_a < first_of_b || last_of_b < first_of_a) return true;
  }
  return false;
}

/// Whether the guest may run on values that a later piece overwrites, and then again on the final ones.
bool may_repeat(const Port& guest, std::span<const Port> merged) {
  const auto is_disturbed = [&](const Access& read) {
    return !read.writes &&
           std::ranges::any_of(guest.accesses, [&](const Access& own) { return own.conflicts_with(read); });
  };
  return std::ranges::count(guest.code, Op::Fault, &Instruction::op) == 0 &&
         std::ranges::none_of(guest.accesses, &Access::roams) &&
         std::ranges::none_of(
             merged, [&](const Port& store) { return std::ranges::any_of(store.accesses, is_disturbed); });
}

/// Otherwise one part of the guest could touch what the host of another does.
bool shares_only_dense_views(const Port& guest, const Port& store) {
  return std::ranges::all_of(guest.accesses, [&](const Access& own) {
    const auto conflicts = [&](const Access& other) { return other.conflicts_with(own); };
    return own.view.is_dense() || std::ranges::none_of(store.accesses, conflicts);
  });
}

/// The elements between a piece's own belong to the other pieces, which run at other times.
bool reaches_between(const Port& part, const Port& store) {
  const auto lies_between = [](const Access& own, const Access& other) {
    return (own.writes || other.writes) && own.view.storage == other.view.storage &&
           own.interleaves_with(other);
  };
  return std::ranges::find_first_of(part.accesses, store.accesses, lies_between) != part.accesses.end();
}

std::vector<Port> splice_along(const Access& whole, std::span<const Port* const> stores, const Port& guest) {
  std::vector<Port> merged;
  std::vector<const View*> pieces;
  int64_t uncovered = whole.view.numel();
  for (const Port* store : stores) {
    const View* const piece = piece_written_by(*store, whole);
    if (piece == nullptr || !whole.view.is_dense() || !shares_only_dense_views(guest, *store)) return {};
    const std::optional<Port> part = restrict_to(guest, whole.view, *piece);
    if (!part || reaches_between(*part, *store)) return {};
    std::optional<Port> spliced = splice(*store, *part, Side::After);
    if (!spliced) return {};
    merged.push_back(std::move(*spliced));
    // Pieces that leave gaps lie on a background, such as a fill.
    if (piece->numel() == whole.view.numel()) return may_repeat(guest, merged) ? merged : std::vector<Port>();

    const auto is_apart = [&](const View* other) { return are_disjoint(*piece, *other, whole.view.offset); };
    if (!std::ranges::all_of(pieces, is_apart)) return {};
    pieces.push_back(piece);
    uncovered -= piece->numel();
    if (uncovered == 0) return merged;
  }
  return {};
}

}  // namespace

std::vector<Port> splice_into_pieces(std::span<const Port* const> stores, const Port& guest) {
  for (const Access& read : guest.accesses) {
    if (read.writes || read.roams) continue;
    if (std::vector<Port> merged = splice_along(read, stores, guest); !merged.empty()) return merged;
  }
  return {};
}

}  // namespace pumice::graph
